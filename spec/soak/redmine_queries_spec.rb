# frozen_string_literal: true

require_relative "redmine/server"

RSpec.describe "`summary` on Redmine under its request mix" do
  include Soak
  include CommandLine
  include RedmineServer

  # The line and statement of each query that a request sent to the database. One thread serves, so they are in turn.
  def logged(server)
    messages = server.stdout.gsub(/\e\[\d+m/, "").scan(/ -- : \[[\h-]{36}\] +(.*)/).flatten
    messages.each_cons(2).filter_map do |message, following|
      statement = message[/\A(?!CACHE).*?\([\d.]+ms\)  (.*?)(?:  \[\[|\z)/, 1]
      [following[/\A↳ ([^:]+:\d+)/, 1], statement] if statement
    end
  end

  def counted(server)
    in_requests = ["--without-label", "trace endpoint=(no endpoint)"]
    cli_json("top", server.output_dir, "--by", "query", "-n", "0", *in_requests)[:rows].sum { _1[:count] }
  end

  it "names the repeated queries, with the counts of Rails's own log" do
    server = after_rounds(5, { "THREADS" => 1 }, "require #{"#{__dir__}/redmine/query_log.rb".dump}")
    found = cli_json("summary", server.output_dir)[:findings].select { _1[:kind] == "n_plus_one" }
    counts = found.group_by { "#{_1[:file]}:#{_1[:line]}" }.transform_values do |same|
      same.sum { |finding| Integer(finding[:text][/([\d,]+) in (?:all|[\d,]+ requests)\./, 1].delete(",")) }
    end
    by_line = logged(server).group_by(&:first).transform_values { |queries| queries.tally.values.max }
    lines = %w[app/models/journal.rb:139 app/models/journal.rb:121 lib/redmine/helpers/gantt.rb:768]
    counts.each { |line, count| figure "#{line}: #{count}, and #{by_line[line]} in the log" }

    expect(counts.slice(*lines)).to eq(by_line.slice(*lines)).and have_attributes(size: 3)
    expect(counted(server)).to eq(logged(server).size)
  end
end
