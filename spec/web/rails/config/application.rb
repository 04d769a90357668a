# frozen_string_literal: true

require "logger"
require "rails"
require "active_record/railtie"
require "action_controller/railtie"
require "action_view/railtie"
require "datadog-profiling"

module Library
  class Application < Rails::Application
    config.load_defaults Rails::VERSION::STRING.to_f
    config.root = File.expand_path("..", __dir__)
    config.cache_classes = false
    config.eager_load = false
    config.consider_all_requests_local = true
    config.secret_key_base = "for specs"
    config.server_timing = true
    config.hosts << "library.example" if Rails.env.development?
    config.logger = ActiveSupport::Logger.new("rails.log")
    config.colorize_logging = false
    config.content_security_policy { |policy| policy.default_src :self }
  end
end
