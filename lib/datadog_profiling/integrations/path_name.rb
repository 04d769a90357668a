# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Names a request that no framework has named, such as `GET /api/v1/users/*`. Clients choose paths, and put IDs and
    # secrets in them, so only the first word is kept and the number of names is limited.
    module PathName
      LIMIT = 100
      VERBS = %w[GET HEAD POST PUT PATCH DELETE OPTIONS].freeze
      PREFIX = %r{\A(?:/(?:api|v\d{1,2})(?=/|\z)){0,2}(?:/[A-Za-z][A-Za-z_.-]{0,23}(?=/|\z))?}

      @names = {}

      class << self
        def for(verb, path, status)
          verb = verb(verb)
          return "#{verb} (not found)" if status == 404

          name = "#{verb} #{pattern(path.to_s.b)}"
          @names[name] = true if @names.size < LIMIT
          @names.key?(name) ? name : "#{verb} (other)"
        end

        def verb(given) = VERBS.include?(given) ? given : "OTHER"

        private

        def pattern(path)
          prefix = path[PREFIX]
          return "#{prefix}/*" if path.size > prefix.size + 1

          prefix.empty? ? "/" : prefix
        end
      end
    end
  end
end
