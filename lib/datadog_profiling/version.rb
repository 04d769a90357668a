# frozen_string_literal: true

module DatadogProfiling
  VERSION = "0.1.0"
end
