# frozen_string_literal: true

require_relative "support/suites"

RSpec.describe "the assertions on queries", :once do
  include Suites

  RailsStacks::VERSIONS.each do |version|
    it "tell an N+1 from its look-alikes and count what SQLite traces, on Rails #{version}" do
      rails = stack(version)
      %w[blog.rb query_cases.rb].each { |name| copy_fixture(name) }
      run_command(rails.ruby, "query_cases.rb", env: rails.env, chdir: scratch).json => { faults:, innocent: }

      expect(faults.reject { |_, result| result[:n_plus_one] }.keys).to eq([])
      expect(innocent.transform_values { |result| result[:n_plus_one] }.compact).to eq({})
      all = faults.merge(innocent)
      expect(all.transform_values { _1[:counted] }).to eq(all.transform_values { _1[:traced] })
      expect(faults.transform_values { |result| result[:n_plus_one] }).to include(
        association: /1:\n  3 times: SELECT "authors".*\?\n    at blog.rb:21 Post#byline\n    from query_cases.rb:\d+ /,
        "shared parent": /3 times \(2 from the query cache\): SELECT "authors"/,
        partial: /2 times: SELECT "authors".*\n    at _post.html.erb:2\b/,
        Sequel: /3 times: SELECT \* FROM `shelves` WHERE .*\n    at query_cases.rb:\d+ /
      )
      expect(faults[:values].values_at(:budget, :n_plus_one)).to all(match(/\A(?!.*secret).* \(name = \?\)/m))
    end
  end

  it "fail an RSpec suite on a planted N+1, and name the statement, the count and the line" do
    copy_fixture("blog.rb")
    expect(failures(<<~RUBY, env: { "DD_PROFILING_OPERATIONS_ENABLED" => false })).to match(
      require "./blog"
      RSpec.describe Post do
        it("planted") { expect { Post.all.map(&:byline) }.to have_no_n_plus_one }
        it("fixed", :profile) { expect { Post.includes(:author).map(&:byline) }.to have_no_n_plus_one }
        it("ignored") { expect { Post.all.map(&:byline) }.to have_no_n_plus_one.ignoring('"authors"') }
        it("negated") { expect { Post.count }.not_to have_no_n_plus_one }
        it("within") { expect { Post.all.map(&:byline) }.to query_at_most(4) }
        it("over") { expect { Post.all.map(&:byline) }.to query_at_most(3) }
        it("warm") { expect { @count ||= Post.count }.to query_at_most(0).after_warm_up }
        it("nested") { expect { expect { Post.count }.to query_at_most(1) }.to query_at_most(0) }
        it("no number") { expect { Post.count }.to query_at_most("3") }
        it("raises") { expect { raise "own" }.to have_no_n_plus_one }
        it("too many") { expect { 1001.times { |at| Post.pluck(Arel.sql("id AS n\#{at}")) } }.to have_no_n_plus_one }
        it "unsubscribed" do
          ActiveSupport::Notifications.unsubscribe("sql.active_record")
          expect { Post.all.map(&:byline) }.to have_no_n_plus_one
        end
      end
    RUBY
      "planted" => /make no N\+1 query, but it made 1:\n  3 times: SELECT "authors".*\n    at blog.rb:21 Post#byline/,
      "over" => /at most 3 queries, but it made 4:\n +3  SELECT "authors".*\n +at blog.rb:21 .*\n +1  SELECT "posts"/,
      "negated" => /but it made none/, "nested" => /but it made 1:/, "no number" => '"3" is not a number of queries',
      "too many" => /cannot be counted.*limit.*operation_name/, "unsubscribed" => /cannot be counted.*subscriber/,
      "raises" => "own", "fixed" => nil, "ignored" => nil, "within" => nil, "warm" => nil
    )
  end

  it "fail a Minitest suite on a planted N+1, in either style, and leave out other threads" do
    copy_fixture("blog.rb")
    run = minitest(<<~RUBY)
      require "./blog"
      class PostTest < Minitest::Test
        def test_planted = assert_no_n_plus_one("The index") { Post.all.map(&:byline) }
        def test_fixed = assert_no_n_plus_one { Post.includes(:author).map(&:byline) }
        def test_ignored = assert_queries_at_most(1, ignoring: /authors/) { Post.all.map(&:byline) }
        def test_no_block = assert_no_n_plus_one
        def test_beside_a_thread
          turn = Queue.new
          other = Thread.new { turn.pop && 3.times { DatadogProfiling.operation(:query, "SELECT 1") {} } }
          assert_queries_at_most(1) { (turn << Post.count) && other.join }
        end
      end
      describe Post do
        it("has a budget") { _ { Post.all.map(&:byline) }.must_query_at_most 3 }
        it("has an N1") { _ { Post.all.map(&:byline) }.must_have_no_n_plus_one }
        it("has no block") { _(:size).must_have_no_n_plus_one }
      end
    RUBY
    expect(reports(run)).to match(
      "planted" => /\[a_test.rb:4\]:\nThe index.\nExpected .*\n  3 times: SELECT "authors".*\n    at blog.rb:21 /,
      "has a budget" => /\[a_test.rb:15\]:\n.* it made 4:/, "has an N1" => /3 times/,
      "no_block" => /pass the block/, "has no block" => /pass the block/
    )
    expect([run.status.exitstatus, run.stdout[/\d+ runs, \d+ assertions/]]).to eq([1, "8 runs, 6 assertions"])
  end

  it "raise where nothing could count a query" do
    source = "describe('Raw') { it('queries') { _ { nil }.must_query_at_most 1 } }"
    expect(reports(minitest(source))).to match("queries" => /neither Active Record nor Sequel is loaded/)

    FileUtils.mkdir_p("#{scratch}/lib")
    Dir.glob("**/*.rb", base: RubyProcess::LIB) { scratch_file("lib/#{_1}", File.read("#{RubyProcess::LIB}/#{_1}")) }
    run = minitest("require 'sequel'; #{source}; describe('Plain') { it('passes') { pass } }",
                   whole: true, env: { "RUBYLIB" => "#{scratch}/lib" })
    expect(reports(run)).to match("queries" => /the native extension did not load/)
    expect(run.warnings).to match([/\AExamples are not profiled/])
  end
end
