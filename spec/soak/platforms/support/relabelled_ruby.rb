# frozen_string_literal: true

require_relative "../../../../rakelib/support/rubies"

# Stands in for Ruby 4.1: a copy of 4.0 whose library, configuration and headers give that version.
module RelabelledRuby
  ORIGINAL = "#{Rubies::CACHE}/ruby-4.0".freeze

  class << self
    # Returns its executable.
    def make(folder)
      unless File.exist?(done = "#{folder}/relabelled")
        FileUtils.rm_rf(folder)
        system("cp", "-a", ORIGINAL, folder, exception: true)
        relabel(folder)
        FileUtils.touch(done)
      end
      "#{folder}/bin/ruby"
    end

    private

    def relabel(folder)
      version = IO.popen(["#{ORIGINAL}/bin/ruby", "-e", "print RUBY_VERSION"], &:read)
      edit("#{folder}/lib/libruby.so", "\0#{version}\0" => "\0#{"4.1.0".ljust(version.size, "\0")}\0")
      edit("#{folder}/lib/ruby/*/*/rbconfig.rb", '"MINOR"] = "0"' => '"MINOR"] = "1"', '"4.0."' => '"4.1."')
      edit("#{folder}/include/*/ruby/version.h", "API_VERSION_MINOR 0" => "API_VERSION_MINOR 1")
      # Magnus expects these fields of 4.1. This Ruby finds zeroes where it has its own, which are the defaults.
      edit("#{folder}/include/*/ruby/internal/core/rtypeddata.h",
           "void *reserved[1];" => "void (*handle_weak_references)(void *); void *reserved[7];")
    end

    def edit(pattern, changes)
      path = File.realpath(Dir[pattern].first)
      changes.each do |old, new|
        File.binwrite(path, File.binread(path).gsub!(old) { new } || raise("#{path} lacks #{old.inspect}"))
      end
    end
  end
end
