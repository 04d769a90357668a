# frozen_string_literal: true

# A leak for Redmine: now and then, showing an issue keeps a large string for good.
module IssueArchive
  PAGES = [] # rubocop:disable Style/MutableConstant
  EVERY = 8

  @shown = 0

  def self.keep(page)
    PAGES << page.ljust(2_000_000) if ((@shown += 1) % EVERY).zero?
  end
end

TracePoint.trace(:end) do |point|
  next unless point.self.name == "IssuesController"

  point.disable
  point.self.after_action(only: :show) { IssueArchive.keep(response.body) }
end
