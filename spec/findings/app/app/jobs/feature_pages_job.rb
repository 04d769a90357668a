# frozen_string_literal: true

# It makes only the pages that it keeps.
class FeaturePagesJob < ActiveJob::Base
  def perform
    Catalog.featured = 49.step(30_000, 50).map { |at| "Page #{at}".ljust(4000) } # innocent: fragmentation
  end
end
