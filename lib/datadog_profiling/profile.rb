# frozen_string_literal: true

require_relative "extension"
require_relative "output_file"
require_relative "query"

module DatadogProfiling
  # One profile in memory, as DatadogProfiling.profile returns it.
  class Profile
    # @param pprof [String] the bytes of a pprof file: raw, gzip or zstd
    def initialize(pprof)
      @pprof = pprof.b.freeze
    end

    # The costliest rows, as `datadog-profiling top` lists them.
    #
    #   profile.top(by: :line, app: true, limit: 1)
    #   # => [{ name: "Invoice#total", file: "app/models/invoice.rb", line: 12, self: 410_000_000, total: 520_000_000 }]
    #
    # @option options [String, Symbol] :type a sample type, or :cpu (the default), :wall, :allocations, :bytes, :heap,
    #   :native, :native_bytes or :exceptions
    # @option options [String, Symbol] :by :method (the default), :line, :file, :gem, :endpoint, :thread, "label:KEY",
    #   :query, :host, :view, :require, :operation, a kind of your own, or :retainer, whose default type is :heap
    # @option options [Boolean] :app charge the cost of gems to the nearest frame of the application
    # @option options [Symbol] :sort :self (the default) or :total
    # @option options [Integer, nil] :limit 20 by default, and nil for every row
    # @option options [String, Array<String>] :endpoint
    # @option options [Hash] :labels, :without_labels one value or several for each key
    # @option options [Time, Numeric] :from, :to a time, or seconds since the start
    # @option options [Regexp, String] :focus, :ignore keep or drop stacks with a matching method or file
    # @option options [String] :app_root the folder of the application's own code
    # @return [Array<Hash>] costs are in the unit of the sample type: nanoseconds, bytes or a count
    # @raise [ArgumentError] if an option is wrong or the bytes are not a profile
    def top(**options)
      _, _, result = native.query({ command: :top, query: Query.top(**options), format: :data }, [@pprof])
      result.fetch(:rows)
    end

    # Writes the profile as gzip pprof. The file appears whole or not at all.
    #
    # @return the path
    def write(path)
      OutputFile.write(path, native.gzip(@pprof))
      path
    end

    def inspect = "#<#{self.class.name} #{@pprof.bytesize} bytes>"

    private

    def native = Extension.load ? Native : raise(LoadError, Extension.failure)
  end
end
