# frozen_string_literal: true

require "digest"
require "json"
require "tmpdir"
require_relative "../output_file"
require_relative "entry"

module DatadogProfiling
  module Web
    # Keeps the latest requests in a folder that only this user can read, where every worker of a server finds them.
    #
    # A file is an Entry on one line of JSON, and then the profile. Its name has all that pruning needs.
    class Store
      # Static files have a limit of their own, or one page's would push out every request.
      LIMITS = { "request" => 100, "asset" => 50, "sending" => 50 }.freeze
      MAX_BYTES = 64 << 20
      LARGEST_PROFILE = MAX_BYTES / 4
      # In seconds. A client can have a whole response, and ask for our page, before the server has closed the body.
      PATIENCE = 1
      NAME = /\A(\d+)-(\h+)-(\d+)\.(#{LIMITS.keys.join("|")})\z/

      # `stored_at` is in microseconds.
      Item = Struct.new(:name, :stored_at, :id, :bytes, :kind)

      # Servers with the same `identity` share their requests.
      def initialize(identity)
        @name = Digest::SHA256.hexdigest(identity.inspect)[0, 16]
        @folder = nil
      end

      # Makes the folder, which a cleaner of temporary files may have removed.
      def prepare
        @folder ||= File.join(Dir.tmpdir, "datadog-profiling-web-#{Process.euid}", @name)
        [File.dirname(@folder), @folder].each { |folder| claim(folder) }
      rescue SystemCallError, ArgumentError => e
        raise Error, "#{e.message}. Set TMPDIR to a folder that can be written."
      end

      # For a request whose body is yet to be sent.
      def announce(entry) = write(entry, "sending", "")

      def add(entry, profile)
        if profile && profile.bytesize > LARGEST_PROFILE
          entry.failure = "its profile was larger than #{LARGEST_PROFILE >> 20} MB"
          profile = nil
        end
        write(entry, entry.asset ? "asset" : "request", profile || "")
      end

      # Newest first.
      def entries
        latest = settled { true }.uniq(&:id)
        latest.filter_map { |item| read(item) { |file| parse(file) } }.sort_by { |entry| -entry.started_at }
      end

      # The entry and its profile, or nil if it is not kept.
      def find(id)
        item = settled { |one| one.id == id }.first
        item && read(item) { |file| [parse(file), file.read] }
      end

      # The request that a page with this one's badge was last loaded by. A browser that is told 304 shows the page from
      # its cache, with the old badge. It waits for nothing, so the entry may be unfinished.
      def last_load(id)
        prepare
        related = items.select { |item| Entry.same_address?(item.id, id) }.uniq(&:id)
        entries = related.lazy.filter_map { |item| read(item) { |file| parse(file) } }
        entries.find { |entry| entry.id == id || entry.status == 304 }
      end

      private

      def claim(folder)
        make(folder) unless File.exist?(folder)
        status = File.lstat(folder)
        return if status.directory? && status.owned? && status.mode.nobits?(0o077)

        raise Error, "#{folder} is not a folder that only this user can read. Remove it, or set TMPDIR."
      end

      def make(folder)
        Dir.mkdir(folder, 0o700)
      rescue Errno::EEXIST
        nil
      end

      def now = Process.clock_gettime(Process::CLOCK_REALTIME, :microsecond)

      def write(entry, kind, profile)
        prepare
        name = "#{now}-#{entry.id}-#{profile.bytesize}.#{kind}"
        OutputFile.write(File.join(@folder, name), JSON.generate(entry.to_h).b << "\n" << profile)
        prune(name) unless kind == "sending"
      rescue SystemCallError => e
        raise Error, SystemCallError.new(@folder, e.errno).message
      end

      # The last stored is first.
      def items
        all = Dir.children(@folder).filter_map do |name|
          NAME.match(name)&.then { |parts| Item.new(name, parts[1].to_i, parts[2], parts[3].to_i, parts[4]) }
        end
        all.sort_by { |item| -item.stored_at }
      end

      # The items that the block wants, once those that were just announced are stored.
      def settled(&wanted)
        prepare
        asked_at = now
        young = (asked_at - (PATIENCE * 1_000_000))..asked_at
        (PATIENCE * 100).times do
          latest = items.select(&wanted).uniq(&:id)
          break if latest.none? { |item| item.kind == "sending" && young.cover?(item.stored_at) }

          sleep 0.01
        end
        items.select(&wanted)
      end

      # `newest` stays even if the clock has been set back.
      def prune(newest)
        room = LIMITS.dup
        bytes = 0
        all = items.partition { |item| item.name == newest }.flatten
        kept = all.uniq(&:id).select { |item| (room[item.kind] -= 1) >= 0 && (bytes += item.bytes) <= MAX_BYTES }
        (all.map(&:name) - kept.map(&:name)).each { |name| remove(name) }
      end

      # Another worker may prune at any time.
      def remove(name)
        File.unlink(File.join(@folder, name))
      rescue Errno::ENOENT
        nil
      end

      # A request may have finished meanwhile, and a machine that went down may have left a file empty.
      def read(item, &)
        File.open(File.join(@folder, item.name), "rb", &)
      rescue Errno::ENOENT
        successor = items.find { |other| other.id == item.id && other != item }
        read(successor, &) if successor
      rescue JSON::ParserError
        nil
      end

      def parse(file) = Entry.new(**JSON.parse(file.gets.to_s, symbolize_names: true).slice(*Entry.members))
    end
  end
end
