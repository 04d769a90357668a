# frozen_string_literal: true

class HealthController < ApplicationController
  # It lets go of the GVL, as any I/O does, and so is held up behind DuplicatesController#index.
  def show
    sleep 0.001 # innocent: gvl
    head :ok
  end

  def pause
    sleep 0.05 # innocent: no_cpu
    head :ok
  end
end
