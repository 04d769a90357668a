# frozen_string_literal: true

# Planted fault: every query is different, and nothing is ever evicted.
module SuggestionCache
  @entries = {}

  def self.fetch(query, names)
    @entries[query] ||= Array.new(1000) { |at| "#{query} #{names[at % names.size]}, and what others bought with it" }
  end
end
