# frozen_string_literal: true

require "net/http"

RSpec.describe "The report on Redmine under its request mix" do
  include Soak

  folder = File.join(__dir__, "redmine")
  paths = File.read("#{folder}/mix.lua").scan(%r{"(/[^"]*)"}).flatten

  def get(port, path)
    Net::HTTP.start("127.0.0.1", port, nil, read_timeout: 120) { |http| http.get(path).code }
  rescue SystemCallError
    nil
  end

  define_method(:serve) do |port, env, more_gemfile|
    gemfile = "gem 'datadog-profiling', path: #{RubyProcess::ROOT.dump}\n#{more_gemfile}"
    env = { "PORT" => port, "RUBYLIB" => nil, "DD_PROFILING_ENABLED" => 1, "DD_PROFILING_UPLOAD_PERIOD" => 10, **env }
    server = RubyProcess.new(["#{folder}/serve", Scratch.directory, gemfile], env:)
    eventually("Redmine", timeout: 900) { server.alive? ? get(port, "/login") : raise(server.inspect) }
    server
  end

  # Three requests at a time.
  define_method(:round) do |port|
    paths.each_slice(4).map { |some| Thread.new { some.map { |path| get(port, path) } } }.flat_map(&:value)
  end

  def findings(env, more_gemfile = "")
    server = serve(port = Tools.free_port, env, more_gemfile)
    expect(Array.new(40) { round(port) }.flatten).to all(eq("200"))
    findings_in(server.signal(:TERM).wait(check: false).output_dir).each { |found| figure found[:detail] }
  end

  def findings_in(profiles)
    run_command(*CommandLine::ARGV, "report", profiles, "--output", "#{scratch}/report.html")
    page = File.read("#{scratch}/report.html", encoding: "UTF-8")
    JSON.parse(page[/\{"flame":.*\}/], symbolize_names: true).dig(:report, :findings)
  end

  retainers = { "DD_PROFILING_HEAP_RETAINERS_ENABLED" => true }
  heap = { "DD_PROFILING_ALLOCATION_ENABLED" => true, "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => true,
           "DD_PROFILING_NATIVE_MEMORY_ENABLED" => true }

  it "has a planted leak of a few large strings first, with its line and its holder" do
    # In the gem's folder it would count as the gem's code.
    plant = scratch_file("leak.rb", File.read("#{folder}/leak.rb"))

    expect(findings(retainers, "require #{plant.dump}").first)
      .to include(title: "Memory leak", subject: "IssuesController#show", detail: /IssueArchive::PAGES/,
                  line: include(place: /leak\.rb:11\z/))
  end

  { "with retainers" => retainers, "with the heap and native memory" => heap }.each do |name, env|
    it "has no leak without the plant, #{name}" do
      expect(findings(env).map { |finding| finding[:title] }).not_to include(/leak|memory/i)
    end
  end
end
