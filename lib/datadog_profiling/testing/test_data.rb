# frozen_string_literal: true

require_relative "stopwatch"

module DatadogProfiling
  module Testing
    # Times the libraries that make a suite's records. It loads none of them.
    module TestData
      # Prepended to FactoryBot::FactoryRunner. A subscriber to its notification would make every factory allocate
      # more, which a baseline would notice.
      module FactoryBot
        def run(strategy = @strategy, &) = Stopwatch.measure(TestData.factory(@name)) { super }
      end

      # Prepended to the singleton class of Fabricate.
      module Fabrication
        def create(name, overrides = {}, &) = Stopwatch.measure(TestData.factory(name)) { super }

        def build(name, overrides = {}, &) = Stopwatch.measure(TestData.factory(name)) { super }

        def attributes_for(name, overrides = {}, &) = Stopwatch.measure(TestData.factory(name)) { super }

        def to_params(name, overrides = {}, &) = Stopwatch.measure(TestData.factory(name)) { super }
      end

      # Prepended to the singleton class of ActiveRecord::FixtureSet.
      module Fixtures
        def create_fixtures(*, &) = Stopwatch.measure(Stopwatch::FIXTURES) { super }
        ruby2_keywords :create_fixtures
      end

      @has_factory_bot = @has_fabrication = @has_fixtures = false

      class << self
        # Called before each example and hook, since an earlier one may have loaded a library.
        def attach
          @has_factory_bot ||= defined?(::FactoryBot::FactoryRunner) && ::FactoryBot::FactoryRunner.prepend(FactoryBot)
          @has_fabrication ||= defined?(::Fabricate.schematic) && ::Fabricate.singleton_class.prepend(Fabrication)
          @has_fixtures ||= fixtures? && ::ActiveRecord::FixtureSet.singleton_class.prepend(Fixtures)
          nil
        end

        def factory(name) = name.is_a?(Symbol) ? name : name.to_s.to_sym

        private

        def fixtures?
          defined?(::ActiveRecord) && !::ActiveRecord.autoload?(:FixtureSet) && defined?(::ActiveRecord::FixtureSet)
        end
      end
    end
  end
end
