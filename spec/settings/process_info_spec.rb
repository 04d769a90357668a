# frozen_string_literal: true

RSpec.describe "ProcessInfo" do
  def process_info(setup, env: {})
    run_ruby(<<~RUBY, env:).json
      require "json"
      require "datadog_profiling/settings"
      require "datadog_profiling/process_info"
      #{setup}
      module DatadogProfiling
        puts JSON.generate(ProcessInfo.current(Settings.new))
      end
    RUBY
  end

  it "finds the application and its gems by the paths that frames have, past symbolic links" do
    scratch_file("release/home/specifications/cart-1.2.gemspec", <<~RUBY)
      Gem::Specification.new { |gem| gem.name = "cart"; gem.version = "1.2"; gem.summary = "x" }
    RUBY
    scratch_file("release/home/gems/cart-1.2/lib/cart.rb", "File.write('#{scratch}/seen', __FILE__)")
    File.symlink("#{scratch}/release", "#{scratch}/current")
    info = process_info("ENV['BUNDLE_GEMFILE'] = '#{scratch}/current/Gemfile'; require 'cart'",
                        env: { "GEM_HOME" => "#{scratch}/current/home" })

    library = info[:libraries].find { |entry| entry[:name] == "cart" }
    expect(library).to include(kind: "library", version: "1.2")
    expect(File.read("#{scratch}/seen")).to start_with(library[:paths].first)
    expect(info).to include(app_root: "#{scratch}/release", service: "script", host: Socket.gethostname)
  end

  it "takes the tracer's runtime ID" do
    tracer = "module Datadog; module Core; module Environment; module Identity; def self.id = 'abc'; end; end; end; end"
    expect(process_info(tracer)).to include(runtime_id: "abc")
  end
end
