# frozen_string_literal: true

require "rbconfig"
require_relative "ruby_process"
require_relative "tools"

# The versions of Rails on this machine. Each comes with Active Job, sqlite3, pg, Sequel, redis and Puma.
#
# - The running Ruby's own Rails, which on Debian 12 is 6.1.
# - Debian 13's 7.2 on Ruby 3.3, which bin/support/demo_ruby.sh unpacks.
# - The checkout of rails/rails that RAILS_CHECKOUT names, laid over the last of those that is there. Gems that it
#   needs in newer versions go in its folder `vendor/gems`, which has the layout of a GEM_HOME.
module RailsStacks
  VERSIONS = %w[6.1 7.2 8].freeze
  FRAMEWORKS = %w[actionpack actionview activejob activemodel activerecord activesupport railties].freeze

  # `ruby` is the path of the executable and `env` is for RubyProcess. `version` is the full version of Rails.
  Stack = Struct.new(:version, :ruby, :env)

  class << self
    # The stack whose version begins so, or nil.
    def find(version) = all.find { |stack| stack.version.start_with?("#{version}.") }

    # The reason to give for skipping an example.
    def missing(version) = "Rails #{version} is not here: run bin/test, or name a checkout of it in RAILS_CHECKOUT"

    # The same with the Puma, Rack and Sidekiq of Debian sid, if bin/support/soak_gems.sh unpacked them for its Ruby.
    def with_latest_servers(stack)
      root = File.join(Tools::CACHE, "debian-sid-gems")
      return stack unless File.exist?("#{root}/packages") && stack.ruby == debian_13&.ruby

      homes = [*Dir["#{root}/usr/{share,lib/*}/rubygems-integration/*"], stack.env.fetch("GEM_PATH")]
      Stack.new(stack.version, stack.ruby, stack.env.merge("GEM_PATH" => homes.join(":")))
    end

    # That 7.2 with Redmine 6 and its gems, if bin/support/bench_redmine.sh unpacked them.
    def redmine
      root = File.join(Tools::CACHE, "debian-13-redmine")
      debian_13(root)&.tap { |stack| stack.env["REDMINE_ROOT"] = "#{root}/usr/share/redmine" }
    end

    private

    def all = @all ||= [own, debian_13].compact.then { |installed| [checkout(installed.last), *installed].compact }

    def own
      version = Gem::Specification.find_all_by_name("railties").map(&:version).max
      version && Stack.new(version.to_s, RbConfig.ruby, {})
    end

    # The variables are those of `use_demo_ruby`, with the folder that holds the extension of pg.
    def debian_13(root = File.join(Tools::CACHE, "debian-13-gems"))
      ruby = File.join(Tools::CACHE, "ruby-3.3/bin/ruby")
      return unless File.exist?("#{root}/packages") && File.executable?(ruby)

      homes = Dir["#{root}/usr/{share,lib/*}/rubygems-integration/*"]
      libraries = Dir["#{root}/usr/lib/{ruby/vendor_ruby,*/ruby/vendor_ruby/3.3.0}"]
      version = Dir["#{root}/usr/share/*/all/specifications/railties-*"].first[/railties-([\d.]+)\.gemspec/, 1]
      Stack.new(version, ruby, { "GEM_HOME" => nil, "GEM_PATH" => "#{homes.join(":")}:", "LD_LIBRARY_PATH" => root,
                                 "RUBYLIB" => [RubyProcess::LIB, *libraries].join(":"),
                                 "RUBYOPT" => "-ropenssl", "NIO4R_PURE" => "true" })
    end

    def checkout(base)
      return if base.nil? || ENV.fetch("RAILS_CHECKOUT", "").empty?

      root = File.expand_path(ENV.fetch("RAILS_CHECKOUT"))
      libraries = [*FRAMEWORKS.map { "#{root}/#{_1}/lib" }, base.env.fetch("RUBYLIB", RubyProcess::LIB)]
      homes = ["#{root}/vendor/gems", *base.env.fetch("GEM_PATH") { Gem.path }]
      Stack.new(File.read("#{root}/RAILS_VERSION").strip, base.ruby,
                base.env.merge("RUBYLIB" => libraries.join(":"), "GEM_PATH" => homes.join(":")))
    end
  end
end
