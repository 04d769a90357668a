# frozen_string_literal: true

# The few pages that it keeps lie among the many that it drops, so malloc cannot give the room back.
class RebuildCatalogJob < ActiveJob::Base
  def perform
    pages = Array.new(30_000) { |at| "Page #{at}".ljust(4000) } # fault: fragmentation
    Catalog.featured = pages.each_slice(50).map(&:last)
    pages.clear
  end
end
