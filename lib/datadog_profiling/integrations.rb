# frozen_string_literal: true

require_relative "loader"

module DatadogProfiling
  # Tells the profiler which request, job, span and operation each fiber works on, for the libraries that the
  # application has. It loads none of them, and they may load before or after it.
  module Integrations
    autoload :ActionCable, "#{__dir__}/integrations/action_cable"
    autoload :ActionView, "#{__dir__}/integrations/action_view"
    autoload :ActiveJob, "#{__dir__}/integrations/active_job"
    autoload :ActiveRecord, "#{__dir__}/integrations/active_record"
    autoload :Callcc, "#{__dir__}/integrations/callcc"
    autoload :DatadogGem, "#{__dir__}/integrations/datadog_gem"
    autoload :DatadogTracer, "#{__dir__}/integrations/datadog_tracer"
    autoload :DelayedJob, "#{__dir__}/integrations/delayed_job"
    autoload :Grape, "#{__dir__}/integrations/grape"
    autoload :GraphQL, "#{__dir__}/integrations/graphql"
    autoload :Loads, "#{__dir__}/integrations/loads"
    autoload :NetHttp, "#{__dir__}/integrations/net_http"
    autoload :OpenTelemetry, "#{__dir__}/integrations/open_telemetry"
    autoload :Operation, "#{__dir__}/integrations/operation"
    autoload :PathName, "#{__dir__}/integrations/path_name"
    autoload :Rack, "#{__dir__}/integrations/rack"
    autoload :Rails, "#{__dir__}/integrations/rails"
    autoload :Rake, "#{__dir__}/integrations/rake"
    autoload :Redis, "#{__dir__}/integrations/redis"
    autoload :Resque, "#{__dir__}/integrations/resque"
    autoload :Sequel, "#{__dir__}/integrations/sequel"
    autoload :Sidekiq, "#{__dir__}/integrations/sidekiq"
    autoload :Span, "#{__dir__}/integrations/span"
    autoload :Work, "#{__dir__}/integrations/work"

    DATADOG = "Datadog::Core::Configuration::Components"

    # A class of a library, and the integration and method to call with it. Each is a direct subclass of Object.
    HOOKS = Ractor.make_shareable(
      {
        "ActionCable::Channel::Base" => %i[ActionCable attach_channel],
        "ActionCable::Connection::Base" => %i[ActionCable attach_connection],
        "ActiveJob::Base" => %i[ActiveJob attach],
        "Continuation" => %i[Callcc attach],
        DATADOG => %i[DatadogGem attach_components],
        "Datadog::Tracing::Context" => %i[DatadogTracer attach_context],
        "Datadog::Tracing::DefaultContextProvider" => %i[DatadogTracer attach_provider],
        "Datadog::Tracing::SpanOperation" => %i[DatadogTracer attach_span],
        "Datadog::Tracing::TraceOperation" => %i[DatadogTracer attach_trace],
        "Datadog::Tracing::Tracer" => %i[DatadogGem attach_tracer],
        "Delayed::Worker" => %i[DelayedJob attach],
        "Grape::Router" => %i[Grape attach],
        "GraphQL::Query" => %i[GraphQL attach_query],
        "GraphQL::Schema" => %i[GraphQL attach_schema],
        "OpenTelemetry::Context" => %i[OpenTelemetry attach],
        "Rails::Railtie" => %i[Rails attach],
        "Rake::Task" => %i[Rake attach],
        "Resque::Job" => %i[Resque attach],
        "Sidekiq::Processor" => %i[Sidekiq attach],
        "Sinatra::Wrapper" => %i[Rack attach]
      }
    )

    # The same for the libraries whose operations are counted.
    COUNTERS = Ractor.make_shareable(
      {
        "ActionView::Base" => %i[ActionView attach],
        "ActiveRecord::Base" => %i[ActiveRecord attach],
        "Net::HTTPGenericRequest" => %i[NetHttp attach],
        "Redis::Client" => %i[Redis attach_client],
        "RedisClient::PubSub" => %i[Redis attach_middleware],
        "Sequel::Database" => %i[Sequel attach]
      }
    )

    @labels = @counts = false

    # Sees those classes being opened. Wrapping `require` would fight with Bundler, Bootsnap and Zeitwerk, and a
    # TracePoint makes Ruby discard compiled code.
    module Watcher
      private

      def inherited(subclass)
        super
        Integrations.attach(subclass) if equal?(Object)
      end
    end

    class << self
      # Called at every start, in forked children too.
      def install(settings)
        Loader.with_locks { watch } unless @labels
        Loader.with_locks { count_operations } if settings[:operations_enabled] && !@counts
        Loader.with_locks { DatadogGem.started } if datadog_loaded?
      end

      # While profiling is off, only Datadog.configure is watched, which can turn it on.
      def await_datadog
        Object.extend(Watcher)
        attach_loaded(HOOKS.slice(DATADOG))
        DatadogGem.follow if datadog_loaded?
      end

      # What the datadog gem was told in code, for `Settings#with`.
      def configured = datadog_loaded? ? Loader.with_locks { DatadogGem.configured } : {}

      # The class may still be empty.
      def attach(target)
        guard("attaching to a library") do
          name = Module.instance_method(:name).bind_call(target)
          integration, method = (HOOKS[name] if @labels || name == DATADOG) || (counter(name) if @counts)
          const_get(integration).public_send(method, target) if integration
        end
      end

      # Runs code of ours in the application's path. A library that has changed must not break the application.
      def guard(what, outcome = "some samples will lack labels")
        yield
      rescue NameError, TypeError, ArgumentError, RangeError, EncodingError, FrozenError, ThreadError, ScriptError => e
        # Any other error may be one that a timeout raised in this thread, for the application to see.
        Log.warn("#{what} failed, so #{outcome}: #{e.class} at #{e.backtrace&.first}")
        nil
      end

      private

      def datadog_loaded? = loaded_class(DATADOG) && ::Datadog.respond_to?(:configuration)

      def watch
        @labels = true
        Object.extend(Watcher)
        attach_loaded(HOOKS)
      end

      def count_operations
        @counts = true
        guard("counting loaded files") { Loads.attach }
        attach_loaded(COUNTERS)
      end

      # Operation is loaded now, since a first query may come where nothing can be loaded.
      def counter(name) = COUNTERS[name]&.tap { const_get(:Operation) }

      def attach_loaded(hooks) = hooks.each_key { |name| loaded_class(name)&.then { |target| attach(target) } }

      # Sets off no autoload.
      def loaded_class(name)
        name.split("::").reduce(Object) do |scope, part|
          break unless scope.is_a?(Module) && scope.const_defined?(part, false) && !scope.autoload?(part, false)

          scope.const_get(part, false)
        end
      end
    end
  end
  private_constant :Integrations
end
