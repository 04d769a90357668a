# frozen_string_literal: true

class FailingJob
  include Sidekiq::Job
  sidekiq_options retry: 0

  # Sidekiq replaces a thread whose job has raised, and short threads on crowded cores are sampled less truly: see
  # "Accuracy" in docs/profile-format.md. So only one in thirty fails.
  def perform(id) = Order.find(id).tap { |order| raise "planned, for #{order.customer}" if (id % 30).zero? }
end
