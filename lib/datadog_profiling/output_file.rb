# frozen_string_literal: true

module DatadogProfiling
  # Writes a file so that no reader sees half of it.
  module OutputFile
    # Follows a symbolic link. A pipe or a device is written in place, since renaming would replace it.
    def self.write(path, bytes)
      return File.binwrite(path, bytes) if File.exist?(path) && !File.file?(path)

      target = File.realdirpath(path)
      draft = File.join(File.dirname(target), ".datadog-profiling-#{Random.urandom(8).unpack1("H*")}.tmp")
      File.binwrite(draft, bytes)
      File.rename(draft, target)
    rescue SystemCallError => e
      raise SystemCallError.new(File.path(path), e.errno)
    ensure
      File.unlink(draft) if draft && File.exist?(draft)
    end
  end
  private_constant :OutputFile
end
