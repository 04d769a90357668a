# frozen_string_literal: true

require "rbconfig"

# The supported Rubies: the running one, and those that `bin/test --all-rubies` installs.
module Rubies
  SERIES = %w[3.1 3.2 3.3 3.4 4.0].freeze
  CACHE = File.join(ENV.fetch("XDG_CACHE_HOME") { File.join(Dir.home, ".cache") }, "datadog-profiling")

  # The executable of each series that is installed.
  def self.installed
    paths = SERIES.to_h do |series|
      [series, RUBY_VERSION.start_with?("#{series}.") ? RbConfig.ruby : "#{CACHE}/ruby-#{series}/bin/ruby"]
    end
    paths.select { |_, path| File.executable?(path) }
  end

  def self.missing = SERIES - installed.keys
end
