# frozen_string_literal: true

require "rack"
require "datadog-profiling"
require_relative "responses"

map("/plain") { run Responses }
map("/on") do
  use DatadogProfiling::Middleware
  run Responses
end
