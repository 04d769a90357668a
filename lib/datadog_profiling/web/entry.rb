# frozen_string_literal: true

require "digest"

module DatadogProfiling
  module Web
    # What is known of a request without its profile. It has no query string and no error's message, as those hold
    # people's data.
    #
    # `headers_ns` and `queries` are as of when the application returned. `time_ns` goes on until the body was closed,
    # or until the recording was `cut`, and is nil before that. `failure` says why there is no profile.
    Entry = Struct.new(:id, :verb, :path, :pid, :started_at, :status, :error, :asset, :headers_ns, :queries, :time_ns,
                       :cut, :failure, :app_root, keyword_init: true) do
      # The IDs of the requests for one address begin alike.
      def self.of(request)
        address = Digest::SHA256.hexdigest("#{request.verb} #{request.path}?#{request["QUERY_STRING"]}")[0, 6]
        new(id: address + Random.urandom(5).unpack1("H*"), verb: text(request.verb), path: text(request.path),
            pid: Process.pid, started_at: Process.clock_gettime(Process::CLOCK_REALTIME))
      end

      def self.same_address?(id, other_id) = id[0, 6] == other_id[0, 6]

      def self.text(bytes) = bytes.byteslice(0, 500).force_encoding(Encoding::UTF_8).scrub

      def responded(request, status, nanoseconds)
        self.status = status
        self.headers_ns = nanoseconds
        self.asset = request.asset?
        blame(request.rescued) if request.rescued.is_a?(Exception)
      end

      def blame(exception) = self.error = Entry.text(Module.instance_method(:to_s).bind_call(exception.class))
    end
  end
end
