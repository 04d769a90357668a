# frozen_string_literal: true

require "fileutils"
require "json"
require_relative "../output_file"
require_relative "baseline"

module DatadogProfiling
  module Testing
    # The stored baselines, by name and Ruby version. Every format that was ever written must stay readable.
    class BaselineFile
      FORMAT = 1
      # Each Ruby allocates differently.
      RUBY = "ruby #{RUBY_VERSION[/\A\d+\.\d+/]}".freeze
      BYTE_ORDER_MARK = "\uFEFF"

      # The file is there but cannot be used.
      class Unreadable < StandardError; end

      attr_reader :path

      def initialize(path)
        @path = path
      end

      def [](name)
        counts = read.dig(name, RUBY, "methods")
        counts && Baseline.new(counts)
      end

      # Other processes of a parallel run may be storing theirs.
      def []=(name, baseline)
        FileUtils.mkdir_p(File.dirname(path))
        File.open(File.dirname(path)) do |folder|
          folder.flock(File::LOCK_EX)
          all = read
          all[name] = all.fetch(name, {}).merge(RUBY => { "methods" => baseline.counts }).sort.to_h
          OutputFile.write(path, "#{JSON.pretty_generate({ format: FORMAT, baselines: all.sort.to_h })}\n")
        end
      end

      private

      def read
        text = File.binread(path).force_encoding(Encoding::UTF_8)
        refuse("is not UTF-8") unless text.valid_encoding?
        refuse("has an unresolved merge conflict") if text.match?(/^<{7} /)
        check(JSON.parse(text.delete_prefix(BYTE_ORDER_MARK)))
      rescue Errno::ENOENT
        {}
      rescue JSON::ParserError, EncodingError
        refuse("is not valid JSON")
      end

      def check(data)
        refuse("is not a file of baselines") unless data.is_a?(Hash) && data.key?("format")
        refuse("has format #{data["format"].inspect}, and this release reads #{FORMAT}") if data["format"] != FORMAT
        refuse("has no \"baselines\"") unless data["baselines"].is_a?(Hash)

        data["baselines"].each do |name, rubies|
          refuse("has a damaged baseline #{name.inspect}") unless all?(rubies) { |stored| counts?(stored) }
        end
      end

      def counts?(stored)
        stored.is_a?(Hash) && all?(stored["methods"]) do |counts|
          counts.is_a?(Array) && counts.all? { |count| count.is_a?(Integer) && !count.negative? }
        end
      end

      def all?(hash, &) = hash.is_a?(Hash) && hash.each_value.all?(&)

      def refuse(cause) = raise(Unreadable, "#{path} #{cause}")
    end
  end
end
