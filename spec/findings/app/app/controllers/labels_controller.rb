# frozen_string_literal: true

class LabelsController < ApplicationController
  PARCELS = Array.new(10) { |at| "Parcel #{at}" }.freeze

  def sheet
    sizes = PARCELS.map do |parcel|
      buffer = String.new(capacity: 32.megabytes) # fault: gc
      (buffer << parcel).bytesize
    end
    render json: sizes.sum
  end

  def preview
    buffer = String.new(capacity: 4.kilobytes) # innocent: gc
    PARCELS.each { |parcel| buffer << parcel }
    render json: buffer.bytesize
  end
end
