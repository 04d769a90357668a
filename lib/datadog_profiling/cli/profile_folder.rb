# frozen_string_literal: true

require "fileutils"

module DatadogProfiling
  module CLI
    # The folder into which `exec` or `capture` has profiles written.
    module ProfileFolder
      class << self
        # Without a path it is a new one under tmp/profiles.
        def make(path)
          folder = path || "tmp/profiles/#{Time.now.strftime("%Y%m%d-%H%M%S")}-#{Process.pid}"
          FileUtils.mkdir_p(folder)
          File.writable?(folder) ? folder : raise(Errno::EACCES)
        rescue SystemCallError => e
          raise Failure, "cannot write to the folder #{folder}: #{e.class.new.message}"
        end
      end
    end
  end
end
