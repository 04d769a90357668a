# frozen_string_literal: true

# Each sleep stands for a printer.
class InvoicesController < ApplicationController
  NUMBERING = Mutex.new
  REPRINTING = Mutex.new
  TALLYING = Mutex.new

  cattr_accessor :viewed, default: 0

  def number
    NUMBERING.synchronize do # fault: lock
      sleep 0.02
    end
    head :ok
  end

  # Its requests come one at a time.
  def reprint
    REPRINTING.synchronize do # innocent: lock
      sleep 0.02 # innocent: lock
    end
    head :ok
  end

  # Its requests overlap, and each has let go of the lock before it waits.
  def tally
    TALLYING.synchronize { self.viewed += 1 } # innocent: lock
    sleep 0.02 # innocent: lock
    head :ok
  end
end
