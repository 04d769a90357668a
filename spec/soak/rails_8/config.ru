# frozen_string_literal: true

require_relative "config/environment"

use Ledger::Requests
run Rails.application
