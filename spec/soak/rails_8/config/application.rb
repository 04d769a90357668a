# frozen_string_literal: true

# In the order of a Gemfile that has the profiler last.
require "rails"
require "action_controller/railtie"
require "action_view/railtie"
require "active_job/railtie"
require "active_record/railtie"
# A checkout of Rails is no gem, and Sidekiq brings its adapter only for the gem.
Gem.loaded_specs["activejob"] ||= Gem::Specification.new("activejob", Rails.version)
require "sidekiq"
require "sidekiq/rails"
require "datadog-profiling"
require_relative "ledger"

module Storefront
  class Application < Rails::Application
    config.load_defaults 8.0
    config.root = File.expand_path("..", __dir__)
    config.eager_load = true
    config.enable_reloading = false
    config.secret_key_base = "not a secret"
    config.logger = Logger.new($stderr)
    config.log_level = :error
    config.cache_store = :null_store
    config.active_job.queue_adapter = :sidekiq
  end
end

Sidekiq.configure_server { |sidekiq| sidekiq[:job_logger] = Ledger::Jobs }
