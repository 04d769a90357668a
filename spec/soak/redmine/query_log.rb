# frozen_string_literal: true

# For Redmine's Gemfile: has Rails log each query with the line that made it.
TracePoint.new(:end) do |trace|
  next unless trace.self.name == "ActiveRecord::Base"

  trace.disable
  ActiveSupport.on_load(:after_initialize) do
    ActiveRecord::Base.verbose_query_logs = true
    Rails.logger.level = :debug
  end
end.enable
