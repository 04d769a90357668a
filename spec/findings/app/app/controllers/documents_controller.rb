# frozen_string_literal: true

class DocumentsController < ApplicationController
  def size
    render json: Document.pluck(:body).join.bytesize # fault: bloat
  end

  def batched
    bytes = 0
    Document.where(id: ..40).in_batches(of: 4) do |batch| # innocent: bloat
      bytes += batch.sum("LENGTH(body)") # innocent: bloat
    end
    render json: bytes
  end
end
