# frozen_string_literal: true

require_relative "datadog_profiling/version"
require_relative "datadog_profiling/collector"
require_relative "datadog_profiling/context"
require_relative "datadog_profiling/settings/enabled"

# A continuous profiler. Loading it starts the Collector if DD_PROFILING_ENABLED is true, and so does the datadog
# gem's `c.profiling.enabled`.
module DatadogProfiling
  autoload :Middleware, "#{__dir__}/datadog_profiling/middleware"
  autoload :Profile, "#{__dir__}/datadog_profiling/profile"

  # Raised when a profile that was asked for cannot be made.
  class Error < StandardError; end

  class << self
    # Profiles the block, in every thread, and returns a Profile. It sends nothing anywhere.
    # With `output`, it also writes the profile to that file, however the block ends.
    def profile(output: nil, **settings, &block)
      raise ArgumentError, "DatadogProfiling.profile needs a block" unless block
      raise Error, Loader.failure unless Loader.load_capture

      Capture.new(settings, output).run(block)
    end

    # Puts labels on the samples of the block, and returns its value. A nil value hides an outer label.
    def with_labels(labels = nil, **keywords)
      mark = Context.label_mark
      Context.add_labels(labels, keywords) if mark
      yield
    ensure
      Context.restore_labels(mark) if mark
    end

    # Counts and times the block under that kind and name, labels its samples, and returns its value.
    def operation(kind, name)
      begun = Context.begin_operation(kind, name)
      yield
    ensure
      Context.end_operation(begun) if begun
    end
  end

  if Settings.on?("DD_PROFILING_STANDBY_ENABLED")
    Loader.load ? Lifecycle.stand_by : Log.warn("standby is off, because #{Loader.failure}")
  end
  if Settings.enabled?
    Loader.load ? Lifecycle.start({}) : Log.warn("profiling is off, because #{Loader.failure}")
  elsif Loader.datadog_gem?
    require_relative "datadog_profiling/integrations"
    Integrations.await_datadog
  end
  require_relative "datadog_profiling/web" if Settings.on?("DD_PROFILING_WEB_ENABLED")
end
