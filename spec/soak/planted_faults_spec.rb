# frozen_string_literal: true

require_relative "../findings/support/shared_examples"

# spec/findings/planted_faults_spec.rb has Rails 6.1 on SQLite and 7.2 on PostgreSQL.
RSpec.describe "The findings", :once do
  [["6.1", :postgresql], ["7.2", :sqlite], ["8", :sqlite], ["8", :postgresql]].each do |rails, database|
    context "with Rails #{rails} on #{database == :sqlite ? "SQLite" : "PostgreSQL"}" do
      include_examples "an application with planted faults", rails, database
    end
  end
end
