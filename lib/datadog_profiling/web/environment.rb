# frozen_string_literal: true

module DatadogProfiling
  module Web
    # Tells whether the application runs in development.
    module Environment
      VARIABLES = %w[RAILS_ENV RACK_ENV APP_ENV].freeze

      class << self
        # What each variable and framework calls the environment, of those that say.
        def names
          names = VARIABLES.to_h { |variable| [variable, ENV.fetch(variable, "")] }
          names["Rails.env"] = ::Rails.env if defined?(::Rails.application) && ::Rails.application
          names["Sinatra's environment"] = ::Sinatra::Base.environment if defined?(::Sinatra::Base.environment)
          names.transform_values { |name| Settings.word(name.to_s) }.reject { |_, name| name.empty? }
        end

        # Why this is not development, or nil if it is. One must say so, and none may say otherwise.
        def obstacle
          return "none of #{VARIABLES.join(", ")} is set" if names.empty?

          source, name = names.find { |_, one| one != "development" }
          "#{source} is #{name[0, 80].inspect}" if source
        end
      end
    end
  end
end
