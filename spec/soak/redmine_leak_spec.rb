# frozen_string_literal: true

require_relative "redmine/server"

RSpec.describe "The report on Redmine under its request mix" do
  include Soak
  include RedmineServer

  def findings(env, more_gemfile = "")
    findings_in(after_rounds(40, env, more_gemfile).output_dir).each { |found| figure found[:detail] }
  end

  def findings_in(profiles)
    run_command(*CommandLine::ARGV, "report", profiles, "--output", "#{scratch}/report.html")
    page = File.read("#{scratch}/report.html", encoding: "UTF-8")
    JSON.parse(page[/\{"layout":.*\}/], symbolize_names: true).dig(:report, :findings)
  end

  retainers = { "DD_PROFILING_HEAP_RETAINERS_ENABLED" => true }
  heap = { "DD_PROFILING_ALLOCATION_ENABLED" => true, "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => true,
           "DD_PROFILING_NATIVE_MEMORY_ENABLED" => true }

  it "has a planted leak of a few large strings first, with its line and its holder" do
    # In the gem's folder it would count as the gem's code.
    plant = scratch_file("leak.rb", File.read("#{__dir__}/redmine/leak.rb"))

    expect(findings(retainers, "require #{plant.dump}").first)
      .to include(title: "Memory leak", endpoint: "IssuesController#show", detail: /IssueArchive::PAGES/,
                  line: include(place: /leak\.rb:11\z/))
  end

  { "with retainers" => retainers, "with the heap and native memory" => heap }.each do |name, env|
    it "has no leak without the plant, #{name}" do
      expect(findings(env).map { |finding| finding[:title] }).not_to include(/leak|memory/i)
    end
  end
end
