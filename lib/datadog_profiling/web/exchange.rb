# frozen_string_literal: true

require_relative "entry"
require_relative "response"

module DatadogProfiling
  module Web
    # Follows one recorded request, from its start until its response body is closed, and then stores it.
    class Exchange
      # Each open recording is offered every sample, and keeps the sampler at its short interval.
      MAX_OPEN = 64
      # In seconds. A stream may never end, and a body may never be closed.
      LONGEST_BODY = 30

      @open = {}.compare_by_identity

      class << self
        # Those of this process that are being recorded, oldest first.
        attr_reader :open

        def end_overdue
          return if open.empty?

          sending = open.keys.select(&:sending?)
          sending.each_with_index do |exchange, place|
            exchange.finish(cut: true) if exchange.overdue? || sending.size - place > MAX_OPEN / 2
          end
        end
      end

      # `personal` says that other visitors must not see what is added to the response.
      def initialize(request, recording, store, personal:)
        @request = request
        @recording = recording
        @store = store
        @personal = personal
        @entry = Entry.of(request)
        @began = now
        @sending_since = nil
      end

      # The block calls the application, and is given the recording to open.
      def run
        Web.contain("record a request") { start }
        respond(yield(@recording))
      rescue Exception => e # rubocop:disable Lint/RescueException
        @entry.blame(e)
        raise
      ensure
        finish unless sending?
      end

      def sending? = !@sending_since.nil?

      def overdue? = now - @sending_since > LONGEST_BODY * 1_000_000_000

      # Any thread may call it, and only the first call counts. In a forked child the request is the parent's.
      def finish(cut: false)
        Web.contain("keep a request") do
          next unless Exchange.open.delete(self)

          @entry.time_ns = now - @began
          profile = @recording.finish
          @entry.cut = cut
          @entry.failure = @recording.failure
          @store.add(@entry, profile) if @entry.pid == Process.pid
        end
      end

      private

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

      def start
        Exchange.open[self] = true
        @recording.forgo("#{MAX_OPEN} other requests were being recorded") if Exchange.open.size > MAX_OPEN
        @recording.start
        @entry.app_root = @recording.app_root&.then { |root| Entry.text(root) }
        @began = now
      end

      def respond(answer)
        return answer unless Response.valid?(answer)

        response = Web.contain("read a response") do
          @entry.responded(@request, answer[0].to_i, now - @began)
          # -1 means that the socket was taken over.
          Response.new(@request, answer) unless @entry.status.negative?
        end
        return answer unless response

        response.add_badge(@entry.id)
        Web.contain("add Server-Timing") { add_headers(response) }
        finish_on_close(response)
      end

      def add_headers(response)
        response.keep_from_shared_caches if @personal
        @entry.queries, query_ns = @recording.queries
        response.add_timing(@entry, query_ns)
      end

      # As in Integrations::Rack, an Array has no code left to run.
      def finish_on_close(response)
        status, headers, body = response.to_a
        return [status, headers, body] if body.is_a?(Array) || !defined?(::Rack::BodyProxy)

        Web.contain("keep a request") { @store.announce(@entry) }
        [status, headers, ::Rack::BodyProxy.new(body) { finish }].tap { @sending_since = now }
      end
    end
  end
end
