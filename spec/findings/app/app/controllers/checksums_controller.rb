# frozen_string_literal: true

# Both actions do the same brief work. Other processes take the core during the first.
class ChecksumsController < ApplicationController
  def crowded
    render json: (1..110_000).reduce { |sum, number| ((sum * 31) + number) % 65_521 } # fault: no_cpu
  end

  def alone
    render json: (1..110_000).reduce { |sum, number| ((sum * 31) + number) % 65_521 } # innocent: no_cpu
  end
end
