# frozen_string_literal: true

module DatadogProfiling
  module CLI
    # Runs a command so that, from outside, this process behaves as the command would.
    class Child
      FORWARDED = %w[HUP TERM USR1 USR2 ALRM].freeze
      # A terminal sends these to the whole foreground job, so the command has had them already.
      TYPED = %w[INT QUIT].freeze
      # Servers take these as orders, but under a terminal they belong to job control.
      JOB_CONTROL = %w[TTIN TTOU WINCH].freeze

      def initialize(env, argv)
        @env = env
        @argv = argv
        @pid = nil
        @early = []
      end

      # Returns the command's Process::Status.
      def run
        listen
        @pid = Process.spawn(@env, [@argv.first, @argv.first], *@argv.drop(1))
        @early.each { |signal| forward(signal) }
        Process.wait2(@pid).last
      ensure
        @pid = nil
      end

      # Dies of the signal that the command died of, or else returns an exit code.
      def self.end_as(status)
        return status.exitstatus unless status.signaled?

        begin
          Process.setrlimit(:CORE, 0)
          Signal.trap(status.termsig, "SYSTEM_DEFAULT") unless status.termsig == Signal.list["KILL"]
          Process.kill(status.termsig, Process.pid)
        rescue ArgumentError, SystemCallError
          # Ruby keeps SEGV and a few others for itself.
        end
        128 + status.termsig
      end

      private

      def listen
        (FORWARDED + TYPED + (foreground_group ? [] : JOB_CONTROL)).each do |signal|
          previous = Signal.trap(signal) { forward(signal) }
          # As under nohup: the command is to inherit that.
          Signal.trap(signal, previous) if previous == "IGNORE"
        end
      end

      def forward(signal)
        return @early << signal unless @pid

        Process.kill(signal, @pid) unless TYPED.include?(signal) && foreground_group == Process.getpgrp
      rescue Errno::ESRCH
        nil
      end

      # The process group in the foreground of this process's terminal, if it has one.
      def foreground_group
        group = Integer(File.binread("/proc/self/stat").rpartition(")").last.split[5])
        group if group.positive?
      rescue SystemCallError
        Process.getpgrp if $stdin.tty?
      end
    end
  end
end
