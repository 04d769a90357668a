# frozen_string_literal: true

module DatadogProfiling
  module Testing
    # Makes the names that a suite has for things fit for a label, an index and a terminal.
    module Text
      # In bytes. The profiler cuts a label's value there.
      LONGEST_LABEL = 256

      def self.printable(text) = text.dup.force_encoding(Encoding::UTF_8).scrub.gsub(/[[:cntrl:]]/, " ").strip

      def self.label(title) = title.bytesize > LONGEST_LABEL ? title.byteslice(0, LONGEST_LABEL).scrub("") : title

      # The file and line of a method or a block, as a title begins with them.
      def self.place(code)
        file, line = code.source_location
        "#{file.b.delete_prefix("#{ROOT.b}/").delete_prefix("./")}:#{line}".force_encoding(Encoding::UTF_8) if file
      end
    end
  end
end
