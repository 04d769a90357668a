# frozen_string_literal: true

require "fileutils"
require "tmpdir"

# Temporary folders that last until the end of the suite.
module Scratch
  class << self
    def directory = Dir.mktmpdir("d", root)

    def remove_all = FileUtils.rm_rf(root)

    private

    def root = @root ||= File.realpath(Dir.mktmpdir("profiling-spec"))
  end

  # The example's own folder.
  def scratch = @scratch ||= Scratch.directory

  # Writes a file under that folder and returns its path.
  def scratch_file(name, content)
    File.join(scratch, name).tap do |path|
      FileUtils.mkdir_p(File.dirname(path))
      File.binwrite(path, content)
    end
  end
end
