# frozen_string_literal: true

require_relative "departure"
require_relative "lifecycle"
require_relative "profile"

module DatadogProfiling
  # One call of DatadogProfiling.profile.
  class Capture
    # In seconds. A search for retainers ends by itself before that.
    PATIENCE = 180.0

    def initialize(overrides, output)
      @settings = Settings.new(**overrides)
      # The block may change the working folder.
      @output = output && File.expand_path(output)
      @pid = Process.pid
      @user = @profile = @sampling = nil
    end

    def run(block)
      raise Error, Extension.failure unless Extension.load

      returned = false
      begin
        Thread.handle_interrupt(Lifecycle::LATER) { join }
        Native.capture(@user, ProcessInfo.for_native(@settings), &fitted(block))
        returned = true
      ensure
        Thread.handle_interrupt(Lifecycle::LATER) { leave(returned) } if @user
      end
      @profile
    end

    # Writes the file, if there is one. A failure is logged: raising would hide the block's own exception.
    def save
      return unless @output && @pid == Process.pid

      make_folder(File.dirname(@output))
      (@profile || fetch).write(@output)
    rescue StandardError, NoMemoryError => e
      Log.warn("the profile of a block was not written: #{e.message}")
    end

    private

    def join
      Lifecycle.prepare_process
      @user = Native.join(@sampling = @settings.sampling)
      Departure.captures << self if @output
      Lifecycle.prepare_threads(@settings)
    rescue RuntimeError => e
      raise Error, "the profiler could not start: #{e.message}"
    end

    def leave(returned)
      @profile = fetch if returned
      save
    ensure
      Departure.captures.delete(self)
      Native.leave(@user)
    end

    # What the block has dropped is told from what it keeps by a full collection, which its profile does not count.
    def fetch
      GC.start if @sampling.values_at(:heap_enabled, :native_memory_enabled).any?
      Native.settle(PATIENCE) if @sampling[:retainers]
      Profile.new(Native.captured(@user))
    rescue RuntimeError => e
      raise Error, "the profile could not be made: #{e.message}"
    end

    # The block gets no argument, but nil if it is a lambda that needs one.
    def fitted(block)
      block.lambda? && block.parameters.assoc(:req) ? proc { block.call(nil) } : block
    end

    # Loading FileUtils here could pick its version before Bundler does.
    def make_folder(path)
      return if File.exist?(path)

      make_folder(File.dirname(path))
      Dir.mkdir(path)
    rescue Errno::EEXIST
      nil
    end
  end
  private_constant :Capture
end
