# frozen_string_literal: true

require "json"
require "socket"
require_relative "../extension"
require_relative "running_process"

module DatadogProfiling
  module CLI
    # One conversation with a running process. This end listens, rings the process, and is called back.
    class Call
      # In seconds. Rings that come together are heard as one, so each is repeated.
      BETWEEN_RINGS = 0.1
      RINGS = 30
      # While one process is waited for, the others hear nothing, and they hang up after 30 s.
      PATIENCE = 15

      # The process belongs to somebody else.
      class Forbidden < Failure; end

      attr_reader :process

      # Returns the answer to one request.
      def self.ask(process, command, patience: PATIENCE)
        call = new(process)
        call.ask({ command: }, patience:)
      ensure
        call&.close
      end

      # Runs the block for all at once. What a Failure has cut short is that Failure.
      def self.together(items)
        threads = items.map do |item|
          Thread.new do
            yield item
          rescue Failure => e
            e
          end
        end
        threads.map(&:value)
      end

      def initialize(process)
        raise Failure, Extension.failure unless Extension.load

        @process = process
        number = Random.urandom(8).unpack1("Q") >> 2
        @socket = UNIXServer.open("\0datadog-profiling/#{number.to_s(16)}") { |server| connect(server, number) }
      end

      # What comes with the answer is its :attachment.
      def ask(request, patience: PATIENCE)
        say(request)
        failure("did not answer within #{patience} s") unless @socket.wait_readable(patience)
        answer = JSON.parse(@socket.gets || raise(EOFError), symbolize_names: true)
        failure("refused: #{Words.printable(answer[:error])}") if answer[:error]
        size = answer.delete(:bytes)
        answer.merge(attachment: @socket.read(size).tap { |bytes| raise EOFError unless bytes&.bytesize == size })
      rescue EOFError, Errno::ECONNRESET, JSON::ParserError
        failure("has ended, or has hung up")
      end

      def close = @socket.close

      private

      def failure(what, kind = Failure) = raise(kind, "process #{process.pid} #{what}")

      # A process that is ending has answered before it was asked.
      def say(request)
        @socket.write("#{JSON.generate(request)}\n")
      rescue Errno::EPIPE
        nil
      end

      def connect(server, number)
        check_reach
        RINGS.times do
          ring(number)
          socket = server.accept if server.wait_readable(BETWEEN_RINGS)
          # Anybody can connect, and the kernel says who has.
          return socket if socket&.getsockopt(:SOCKET, :PEERCRED)&.data&.unpack1("i") == process.pid

          socket&.close
        end
        failure("does not answer. It has too many calls under way, or gets no CPU time")
      end

      def check_reach
        failure("is stopped. `kill -CONT #{process.pid}` lets it go on") if process.stopped?
        return unless process.in_another_network?

        failure("is in another container. Run the command there, as with `docker exec` or `kubectl exec`")
      end

      def ring(number)
        thread = process.control_thread or failure("has ended or stopped profiling")
        case (errno = Native.ring(process.pid, thread, number))
        when nil, Errno::ESRCH::Errno then nil
        when Errno::EPERM::Errno
          failure("belongs to another user. Run the command as that user, or as root", Forbidden)
        else failure("cannot be reached: #{SystemCallError.new(errno).message}")
        end
      end
    end
  end
end
