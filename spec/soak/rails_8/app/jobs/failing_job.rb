# frozen_string_literal: true

class FailingJob
  include Sidekiq::Job
  sidekiq_options retry: 0

  def perform(id) = raise("planned, for #{Order.find(id).customer}")
end
