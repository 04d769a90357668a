# frozen_string_literal: true

require "logger"
require "net/http"
require "rails"
require "active_record/railtie"
require "active_job/railtie"
require "action_controller/railtie"
require "action_view/railtie"

module Planted
  class Application < Rails::Application
    config.load_defaults Rails::VERSION::STRING.to_f
    config.root = File.expand_path("..", __dir__)
    config.cache_classes = true
    config.eager_load = true
    config.cache_store = :memory_store
    config.secret_key_base = "an application that listens nowhere"
    config.logger = ActiveSupport::Logger.new($stderr)
    config.log_level = :error
    config.active_job.queue_adapter = :inline
  end
end
