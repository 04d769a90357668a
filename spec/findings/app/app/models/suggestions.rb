# frozen_string_literal: true

module Suggestions
  RECENT_LIMIT = 10

  @all = {}
  @recent = {}

  def self.for(query)
    @all[query] ||= Array.new(10) { |at| "#{query} #{at}".ljust(20_000) } # fault: leak in SuggestionsController#show
  end

  def self.recent(query)
    @recent.shift if @recent.size >= RECENT_LIMIT
    @recent[query] ||= Array.new(10) { |at| "#{query} #{at}".ljust(20_000) } # innocent: leak
  end
end
