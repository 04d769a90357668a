# frozen_string_literal: true

# Starts and stops the profiler of the datadog gem, with the rest of that gem off.
module DatadogPeer
  module_function

  def start(allocations: false, heap: false)
    # It does not start if another peer has left SIGPROF handled or ignored.
    trap("PROF", "SYSTEM_DEFAULT")
    configure(true, allocations, heap)
    Datadog::Profiling.wait_until_running
  end

  # Otherwise this gem would switch that profiler off, and take its settings.
  def keep_apart
    integration = DatadogProfiling.const_get(:Integrations)::DatadogGem
    integration.singleton_class.prepend(Module.new do
      %i[attach_components attach_tracer configured follow started].each { |name| define_method(name) { |*| {} } }
    end)
  end

  def stop = configure(false, false, false)

  # Its profiles go to a transport that drops them, and its agent is a socket that does not exist.
  def configure(enabled, allocations, heap)
    Datadog.configure do |config|
      parts = [config.tracing, config.telemetry, config.remote, config.crashtracking, config.diagnostics.startup_logs]
      parts.each { |part| part.enabled = false }
      config.agent.uds_path = File.join(ENV.fetch("DD_PROFILING_OUTPUT_DIR"), "no-agent")
      profiling = config.profiling
      profiling.enabled = enabled
      profiling.allocation_enabled = allocations
      profiling.advanced.experimental_heap_enabled = heap
      profiling.exporter.transport = Class.new { def export(_) = true }.new
    end
  end
end
