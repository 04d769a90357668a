# frozen_string_literal: true

require_relative "extension"
require_relative "version"

module DatadogProfiling
  # Says which process a profile is from and where its code lives, in the shape of `metadata::Process`.
  module ProcessInfo
    @real_folders = {}
    @gems = {}
    @libraries = @described = nil

    class << self
      def current(settings)
        root = app_root
        { pid: Process.pid, runtime_id: tracer_runtime_id || own_runtime_id,
          host: Extension.load ? Native.hostname : "", service: settings.service,
          ruby_version: RUBY_VERSION, profiler_version: VERSION,
          app_root: root, libraries: libraries(root) }
      end

      # The same for the extension, which keeps the libraries and is told of them only when they change.
      def for_native(settings)
        info = current(settings)
        libraries = info.delete(:libraries)
        Native.describe_libraries(libraries) unless libraries.equal?(@described)
        @described = libraries
        info
      end

      private

      # Datadog joins traces to profiles by this ID.
      def tracer_runtime_id
        return unless defined?(::Datadog::Core::Environment::Identity)

        ::Datadog::Core::Environment::Identity.id.to_s
      rescue StandardError
        nil
      end

      def own_runtime_id
        @runtime_id = [Process.pid, uuid] unless @runtime_id&.first == Process.pid
        @runtime_id.last
      end

      def uuid
        digits = Random.urandom(16).unpack1("H*")
        digits[12] = "4"
        digits[16] = "89ab"[digits[16].hex % 4]
        digits.unpack("a8a4a4a4a12").join("-")
      end

      def app_root
        @first_folder ||= Dir.pwd
        rails_root = ::Rails.root if defined?(::Rails.root)
        gemfile = ENV.fetch("BUNDLE_GEMFILE", "")
        real_folder((rails_root || folder_of(gemfile) || @first_folder).to_s)
      rescue StandardError
        ""
      end

      # A Gemfile that is kept aside, as in gemfiles/rails_7.gemfile, says nothing of where the application is.
      def folder_of(gemfile)
        File.dirname(File.expand_path(gemfile, @first_folder)) if %w[Gemfile gems.rb].include?(File.basename(gemfile))
      end

      def libraries(root)
        state = [root, (::Gem.loaded_specs.size if defined?(::Gem.loaded_specs))]
        @libraries = [state, [*standard_library, *gems(root)]] unless @libraries&.first == state
        @libraries.last
      end

      def standard_library
        return [] unless defined?(::RbConfig)

        paths = ::RbConfig::CONFIG.values_at("rubylibdir", "rubyarchdir").compact.map { |path| real_folder(path) }
        [{ kind: "standard library", name: "stdlib", version: RUBY_VERSION, paths: }]
      end

      # A gem that is being developed is its own application, and no library.
      def gems(root)
        return [] unless defined?(::Gem.loaded_specs)

        libraries = ::Gem.loaded_specs.values.filter_map { |spec| @gems[spec.name] ||= library(spec) }
        libraries.reject { |library| library[:paths].first == root }
      end

      # The files of a default gem are in the standard library.
      def library(spec)
        return if spec.default_gem?

        paths = [spec.full_gem_path]
        paths << spec.extension_dir unless spec.extensions.empty?
        { kind: "library", name: spec.name, version: spec.version.to_s,
          paths: paths.map { |path| File.join(real_folder(File.dirname(path)), File.basename(path)) } }
      rescue StandardError
        nil
      end

      # Ruby resolves symbolic links in the paths that frames have, and deployments are full of links.
      def real_folder(path)
        @real_folders[path] ||= File.realpath(path)
      rescue SystemCallError
        path
      end
    end
  end
  private_constant :ProcessInfo
end
