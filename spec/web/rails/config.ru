# frozen_string_literal: true

require_relative "config/application"

Library::Application.initialize!

map(ENV.fetch("MOUNT", "/")) { run Rails.application }
