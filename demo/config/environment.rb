# frozen_string_literal: true

require "logger"
require "rails"
require "active_record/railtie"
require "active_job/railtie"
require "action_controller/railtie"

# In an application with a Gemfile, Bundler.require does this.
require "datadog-profiling"

module Shop
  class Application < Rails::Application
    config.load_defaults 6.1
    config.root = File.expand_path("..", __dir__)
    config.api_only = true
    config.cache_classes = true
    config.eager_load = true
    config.cache_store = :memory_store
    config.secret_key_base = "a demo that listens on loopback only"
    config.logger = ActiveSupport::Logger.new($stdout)
    config.log_level = :warn
    config.active_job.queue_adapter = :async
  end
end

Rails.application.initialize!
