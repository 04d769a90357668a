# frozen_string_literal: true

# What `top` says of other profilers' files, and what those profilers said. `fixtures/README.md` describes the files.
module Answers
  include CommandLine

  FIXTURES = File.join(__dir__, "fixtures")

  def recorded(name) = File.join(FIXTURES, "recorded", name)

  def figures(name) = File.read(File.join(FIXTURES, "figures", name), encoding: "UTF-8")

  def top(*arguments) = cli_json("top", *arguments, "--limit", "0")

  # A column of an answer, summed by name or by the block's key, without the zeros.
  def costs(answer, column = :self, &key)
    rows = answer.fetch(:rows).group_by(&key || proc { |row| row[:name] })
    rows.transform_values { |alike| alike.sum { |row| row.fetch(column) } }.reject { |_, cost| cost.zero? }
  end
end
