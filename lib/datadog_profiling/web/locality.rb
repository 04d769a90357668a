# frozen_string_literal: true

require "ipaddr"

module DatadogProfiling
  module Web
    # Admits requests in development, where there is no token.
    #
    # Any site can point a name of its own at 127.0.0.1 and then read what answers there, so the host must be one that
    # no site can have. And servers take an unset environment for development, so the client must be near.
    module Locality
      HOST = /\A(?:\[(?<name>[\h:.]+)\]|(?<name>[\w.-]+))(?::\d+)?\z/
      RESERVED = /(?:\Alocalhost|\.localhost|\.test)\.?\z/i

      class << self
        def admits?(request)
          unless hosts(request).all? { |host| own_host?(host) }
            return refuse("its host is not localhost, an IP address, *.localhost, *.test or in Rails's config.hosts")
          end

          clients(request).all? { |client| near?(client) } || refuse("it came from a public address")
        end

        private

        def refuse(reason)
          Log.warn("#{ROOT} ignores a request, because #{reason}. To allow it, set DD_PROFILING_WEB_TOKEN.")
          false
        end

        def hosts(request) = listed(request, "HTTP_HOST", "HTTP_X_FORWARDED_HOST") + forwarded(request, "host")

        def clients(request)
          listed(request, "REMOTE_ADDR", "HTTP_X_FORWARDED_FOR", "HTTP_X_REAL_IP") + forwarded(request, "for")
        end

        def listed(request, *keys) = keys.flat_map { |key| request[key].split(",").map(&:strip) }

        def forwarded(request, key) = request["HTTP_FORWARDED"].scan(/\b#{key}="?([^";,\s]*)/i).flatten

        def own_host?(host)
          name = host[HOST, "name"] or return false

          name.match?(RESERVED) || !address(name).nil? || rails_allows?(host, name)
        end

        # An empty list switches Rails's check off, and allows nothing here.
        def rails_allows?(host, name)
          return false unless defined?(::Rails.application) && ::Rails.application

          permissions = ::ActionDispatch::HostAuthorization::Permissions.new(::Rails.application.config.hosts)
          permissions.allows?(host) || permissions.allows?(name)
        end

        # A container or a virtual machine sees its developer at a private address.
        def near?(client)
          address = address(client[HOST, "name"] || client)&.native or return false

          address.loopback? || address.private? || address.link_local?
        end

        def address(text)
          IPAddr.new(text)
        rescue IPAddr::Error
          nil
        end
      end
    end
  end
end
