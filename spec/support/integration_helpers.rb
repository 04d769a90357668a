# frozen_string_literal: true

# For specs whose programs call the methods of spec/integrations/fixtures/burn.rb.
module IntegrationHelpers
  FIXTURES = File.expand_path("../integrations/fixtures", __dir__)

  def fixture_flags = ["-I", FIXTURES, "-rburn"]

  def run_burning(source, **options) = run_profiled(source, flags: fixture_flags, **options)

  # The distinct values of a label on the CPU samples of `Burn.<place>`, with nil for none.
  def labels_at(run, place, key = "trace endpoint") = run.samples.under("Burn.#{place}").by_label(key).keys

  def request_counts(run)
    endpoints = run.profiles.flat_map { |profile| profile.metadata.fetch(:endpoints) }
    endpoints.group_by { |endpoint| endpoint[:name] }.transform_values { |same| same.sum { _1[:count] } }
  end
end
