# frozen_string_literal: true

require_relative "datadog_profiling"
