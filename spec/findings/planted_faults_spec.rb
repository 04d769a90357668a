# frozen_string_literal: true

require_relative "support/shared_examples"

# spec/soak/planted_faults_spec.rb has the other versions and databases.
RSpec.describe "The findings", :once do
  it "each have a planted fault and an innocent look-alike" do
    marks = [PlantedFaults::Mark.faults, PlantedFaults::Mark.innocents]

    expect(marks.map { |some| some.map(&:kind).uniq }).to all match_array(PlantedFaults::KINDS)
  end

  context "with Rails 6.1 on SQLite" do
    include_examples "an application with planted faults", "6.1", :sqlite
  end

  context "with Rails 7.2 on PostgreSQL" do
    include_examples "an application with planted faults", "7.2", :postgresql
  end
end
