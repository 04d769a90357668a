# frozen_string_literal: true

# Starts and stops the profiler of the datadog gem, with the rest of that gem off.
module DatadogPeer
  module_function

  def start(allocations: false)
    # It does not start if another peer has left SIGPROF handled or ignored.
    trap("PROF", "SYSTEM_DEFAULT")
    configure(true, allocations)
    Datadog::Profiling.wait_until_running
  end

  def stop = configure(false, false)

  # Its profiles go to a transport that drops them, and its agent is a socket that does not exist.
  def configure(enabled, allocations)
    Datadog.configure do |config|
      parts = [config.tracing, config.telemetry, config.remote, config.crashtracking, config.diagnostics.startup_logs]
      parts.each { |part| part.enabled = false }
      config.agent.uds_path = File.join(ENV.fetch("DD_PROFILING_OUTPUT_DIR"), "no-agent")
      config.profiling.enabled = enabled
      config.profiling.allocation_enabled = allocations
      config.profiling.exporter.transport = Class.new { def export(_) = true }.new
    end
  end
end
