# frozen_string_literal: true

# Planted fault: it compares every name with every other, and never lets go of the GVL by itself.
class DuplicateFinder
  def initialize(names)
    @names = names
  end

  def pairs = @names.combination(2).select { |left, right| distance(left.bytes, right.bytes) <= 3 }

  private

  def distance(left, right)
    row = (0..right.size).to_a
    left.each do |byte|
      diagonal = row[0]
      row[0] += 1
      right.each_index do |at|
        substitution = diagonal + (byte == right[at] ? 0 : 1)
        diagonal = row[at + 1]
        row[at + 1] = [substitution, diagonal + 1, row[at] + 1].min
      end
    end
    row.last
  end
end
