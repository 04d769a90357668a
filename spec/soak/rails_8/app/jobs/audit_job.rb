# frozen_string_literal: true

class AuditJob
  include Sidekiq::IterableJob

  def build_enumerator(_id, cursor:) = active_record_records_enumerator(Order.where(id: ..4), cursor:)

  def each_iteration(order, _id) = order.checksum(10_000) + order.total
end
