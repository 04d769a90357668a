# frozen_string_literal: true

# The pages that stay in memory after a rebuild.
module Catalog
  mattr_accessor :featured
end
