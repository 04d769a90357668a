# frozen_string_literal: true

require_relative "loader"

module DatadogProfiling
  # The extension defines its methods here.
  module Native; end
  private_constant :Native

  # Loads the native extension. A load that fails is tried again.
  module Extension
    FOR_GLIBC = "the precompiled gem is for glibc. To get the one for musl, run `bundle lock --add-platform " \
                "#{RUBY_PLATFORM[/\w+/]}-linux-musl`".freeze
    private_constant :FOR_GLIBC

    @loaded = false

    class << self
      # Why the extension could not be loaded, or nil.
      attr_reader :failure

      # True if Native can be used.
      def load
        return true if @loaded

        Loader.with_locks { require_binary }
        @loaded = true
      rescue LoadError, StandardError => e
        @failure = "the native extension did not load on Ruby #{RUBY_VERSION} (#{RUBY_PLATFORM}): #{cause(e)}"
        false
      end

      private

      # A checkout and the precompiled gem hold one binary for each Ruby. A source install holds just one.
      def require_binary
        versioned = File.join(__dir__, RUBY_VERSION[/\A\d+\.\d+/], "datadog_profiling")
        require(File.directory?(File.dirname(versioned)) ? versioned : "datadog_profiling/datadog_profiling")
      end

      def cause(error)
        return FOR_GLIBC if RUBY_PLATFORM.include?("musl") && error.message.match?(%r{-linux/lib/datadog_profiling/})
        return error.message.lines.first.to_s.chomp unless error.message.start_with?("cannot load such file")

        note = $LOAD_PATH.map { |path| File.join(path, "datadog_profiling/not_built.txt") }.find { File.readable?(_1) }
        note ? File.read(note) : "this copy of the gem has no binary for that Ruby. In a checkout, run `rake compile`"
      end
    end
  end
  private_constant :Extension
end
