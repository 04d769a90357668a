# frozen_string_literal: true

RSpec.describe "Watching for libraries" do
  it "sets off no autoload" do
    run = run_ruby(<<~RUBY, env: { "DD_PROFILING_ENABLED" => "true" })
      module ActiveJob
        autoload :Base, #{scratch_file("base.rb", "print 'loaded '; class ActiveJob::Base; end").inspect}
      end
      require "datadog-profiling"
      print "started "
      print ActiveJob::Base.method_defined?(:perform_now)
    RUBY

    expect(run.stdout).to eq "started loaded true"
  end

  it "leaves the application's own `inherited` hooks working, in Ractors too" do
    run = run_profiled(<<~RUBY)
      Warning[:experimental] = false
      class << Object
        alias inherited_before inherited
        def inherited(subclass) = inherited_before(subclass).then { print subclass.name }
      end
      class Plain; end
      ractor = Ractor.new { Class.new.new.then { print " in a Ractor" } }
      ractor.respond_to?(:take) ? ractor.take : ractor.join
    RUBY

    expect(run.stdout).to eq "Plain in a Ractor"
    expect(run.warnings.grep(/attaching/)).to be_empty
  end
end
