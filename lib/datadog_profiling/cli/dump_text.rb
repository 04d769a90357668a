# frozen_string_literal: true

require_relative "words"

module DatadogProfiling
  module CLI
    # One process's dump, for a person to read. The threads that are most likely the trouble come first.
    class DumpText
      # Of the libraries' frames between two of the application's, only the ends are shown, and this many at the leaf.
      KEPT_AT_LEAF = 8
      MARK = "> "

      def initialize(dump, all_frames: false)
        @process, @threads, @note = dump.values_at(:process, :threads, :note)
        @all_frames = all_frames
        @app_root = File.join(@process[:app_root], "")
        libraries = @process[:libraries].flat_map do |library|
          library[:paths].map { |path| [File.join(path, ""), "#{library[:name]}/"] }
        end
        @folders = libraries.sort_by { |path, _| -path.size }
      end

      def to_s
        head = "Process #{@process[:pid]}: #{@process[:service]}, Ruby #{@process[:ruby_version]}, " \
               "#{Words.count(@threads.size, "thread")}"
        threads = ordered.flat_map { |thread| ["", title(thread), *stack(thread)] }
        [head, *("Note: #{@note}." if @note), *threads].map { |line| "#{Words.printable(line)}\n" }.join
      end

      private

      def ordered
        @threads.sort_by do |thread|
          [thread[:state] == "holding gvl" ? 0 : 1, -(thread.dig(:request, :seconds) || -1), thread[:number]]
        end
      end

      def name(thread) = ["Thread #{thread[:number]}", *("\"#{thread[:name]}\"" if thread[:name])].join(" ")

      def title(thread)
        holder = @threads.find { |other| other[:number] == thread[:lock_holder] }
        state = [thread[:state], *("for #{Words.time(thread[:seconds])}" if thread[:seconds]),
                 *("on #{thread[:peer]}" if thread[:peer]), *("on a lock that #{name(holder)} has" if holder)]
        "#{name(thread)}: #{state.join(" ")}#{", in #{Words.request(thread[:request])}" if thread[:request]}"
      end

      def stack(thread)
        return ["    (its stack could not be read)"] unless thread[:frames]

        runs = thread[:frames].map { |frame| line(frame) }.chunk { |line| line.start_with?("  #{MARK}") }.to_a
        return runs.flat_map(&:last) if @all_frames || runs.none?(&:first)

        runs.each_with_index.flat_map { |(is_own, lines), place| is_own ? lines : shorten(lines, place.zero?) }
      end

      def shorten(lines, is_leaf)
        kept = is_leaf ? KEPT_AT_LEAF : 1
        hidden = lines.size - kept - 1
        hidden > 1 ? [*lines.first(kept), "    ... #{hidden} frames of libraries", lines.last] : lines
      end

      def line(frame)
        folder, library = @folders.find { |path, _| frame[:file].start_with?(path) }
        file = folder ? library + frame[:file].delete_prefix(folder) : frame[:file].delete_prefix(@app_root)
        is_own = !folder && !file.empty? && !file.start_with?("/", "<")
        "  #{is_own ? MARK : "  "}#{frame[:name]}  #{[file, *frame[:line].nonzero?].join(":")}".rstrip
      end
    end
  end
end
