# frozen_string_literal: true

# The nanoseconds that one operation adds, at the depth of a Rails action and with the recorder's work on it.
require_relative "contenders"
require_relative "twin"

TIMES = QUICK ? 10 : 50_000
DEPTH = 150
SQL = 'SELECT "issues".* FROM "issues" WHERE "issues"."project_id" = %s AND "issues"."closed" = %s LIMIT %s'
PREPARED = format(SQL, "$1", "$2", "$3")
# No two are equal, as when a client puts the values into the statement.
LITERAL = Array.new(TIMES) { |id| format(SQL, id, "'f'", 25) }
PAYLOAD = { sql: PREPARED, name: "Issue Load", binds: [], connection: Struct.new(:adapter_name).new("SQLite") }.freeze

WAYS = {
  "a block of your own": proc { DatadogProfiling.operation(:cache, "read") { nil } },
  "a prepared statement": proc { DatadogProfiling.operation(:query, PREPARED) { nil } },
  "a statement with values": proc { |index| DatadogProfiling.operation(:query, LITERAL[index]) { nil } },
  "a query of Active Record's": proc { ActiveSupport::Notifications.instrument("sql.active_record", PAYLOAD) { nil } }
}.first(installed?("active_record") && ActiveRecord::Base ? 4 : 3).to_h

# Each contender has a process of its own, since a subscriber that has been added stays.
twins = [UNPROFILED[:none], ours(full_rate: false)].map do |contender|
  Twin.new(contender) { WAYS.values.map { |way| dive(DEPTH) { process_cpu_of { TIMES.times(&way) } }.fdiv(TIMES) } }
end
none, on = Array.new(ROUNDS) { twins.map { |twin| twin.turn { twin.ask(:times) } } }.transpose.map(&:transpose)
twins.each(&:finish)
added = on.zip(none).map { |pair| pair.transpose.map { |own, base| own - base } }
report(added: WAYS.keys.zip(added).to_h, off: none.first)
