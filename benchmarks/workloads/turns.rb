# frozen_string_literal: true

require "json"
require "tempfile"

# Runs blocks in forked children that take turns, while the others are stopped. They all start from one state, so they
# collect garbage alike, and each keeps its profiler and its caches from one turn to the next.
module Turns
  class << self
    # Returns what each block returned, which must be plain data.
    def run(blocks)
      children = blocks.to_h { |block| start(block) }
      random = Random.new(1)
      waiting = children.keys
      waiting = waiting.shuffle(random:).select { |pid| Process.kill(:CONT, pid) && stops?(pid) } until waiting.empty?
      children.values.map { |file| JSON.parse(file.tap(&:rewind).read) }
    end

    # Ends the calling child's turn.
    def pass = Process.kill(:STOP, Process.pid)

    private

    def start(block)
      file = Tempfile.new
      pid = fork { pass && file.syswrite(JSON.generate(block.call)) && exit! }
      stops?(pid)
      [pid, file]
    end

    def stops?(pid) = Process.wait2(pid, Process::WUNTRACED).last.stopped?
  end
end
