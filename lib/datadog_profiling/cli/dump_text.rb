# frozen_string_literal: true

require_relative "words"

module DatadogProfiling
  module CLI
    # One process's dump, for a person to read. The threads that are most likely the trouble come first, and those
    # with the same stack share it.
    class DumpText
      # Of the libraries' frames between two of the application's, only the ends are shown, and this many at the leaf.
      KEPT_AT_LEAF = 8
      MARK = "> "
      HOLDING = "holding gvl"

      # The lower, the likelier that thread is the trouble.
      def self.rank(thread) = [thread[:state] == HOLDING ? 0 : 1, -(thread.dig(:request, :seconds) || -1)]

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
        alike = @threads.sort_by { |thread| [*DumpText.rank(thread), thread[:number]] }.group_by { _1[:frames] }.values
        threads = alike.flat_map { |same| ["", *same.map { |thread| title(thread) }, *stack(same.first)] }
        [head, *("Note: #{@note}." if @note), *threads].map { |line| "#{Words.printable(line)}\n" }.join
      end

      private

      def name(thread) = ["Thread #{thread[:number]}", *("\"#{thread[:name]}\"" if thread[:name])].join(" ")

      def title(thread)
        holder = @threads.find { |other| other[:number] == thread[:lock_holder] }
        state = [thread[:state], *duration(thread), *("on #{thread[:peer]}" if thread[:peer]),
                 *("on a lock that #{name(holder)} has" if holder)]
        "#{name(thread)}: #{state.join(" ")}#{", in #{Words.request(thread[:request])}" if thread[:request]}"
      end

      # A thread may have had the GVL for long before it fell asleep with it.
      def duration(thread)
        exact, asleep = thread.values_at(:seconds, :asleep_seconds).map { |seconds| seconds && Words.time(seconds) }
        return asleep && "for at least #{asleep}" unless exact

        differs = thread[:state] == HOLDING && asleep && asleep != exact
        differs ? "for #{exact} (asleep for the last #{asleep})" : "for #{exact}"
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
