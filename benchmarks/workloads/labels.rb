# frozen_string_literal: true

# The nanoseconds that it takes to set one label inside another and to unset it.
require_relative "contenders"

TIMES = QUICK ? 10 : 10_000
QUERY = 'SELECT "issues".* FROM "issues" WHERE "issues"."project_id" = ? LIMIT ?'

def by_mark
  mark = Context.label_mark
  Context.set_label(:query, QUERY)
  Context.restore_labels(mark)
end

def by_block = DatadogProfiling.with_labels(query: QUERY) { nil }

ours.call do
  rounds = DatadogProfiling.with_labels(tenant: "shop") do
    Array.new(ROUNDS) { [cpu_of { TIMES.times { by_mark } }, cpu_of { TIMES.times { by_block } }] }
  end
  marked, block = rounds.transpose.map { |times| times.map { |time| time.fdiv(TIMES) } }
  report("as an integration sets it": marked, with_labels: block)
end
