# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Counts the round trips to Redis by their command. Keys and values are never read.
    module Redis
      COMMAND = /\A[A-Z._]{1,32}\z/
      PIPELINE = "Redis pipeline"
      GREETINGS = ["Redis AUTH", "Redis CLIENT", "Redis HELLO", "Redis SELECT"].freeze

      # Prepended to Redis::Client of redis 4.
      module Client
        protected

        def logging(commands)
          Operation.measure(Operation::HOST, commands.size == 1 ? Redis.name_of(commands[0]) : PIPELINE) { super }
        end
      end

      # A middleware of redis-client, which redis 5 and Sidekiq 7 are built on.
      module Middleware
        def call(command, *) = Operation.measure(Operation::HOST, Redis.name_of(command)) { super }

        def call_pipelined(commands, *) = Operation.measure(Operation::HOST, Redis.name_of_all(commands)) { super }
      end

      class << self
        def attach_client(client) = (client.prepend(Client) if client.superclass.equal?(Object))

        # Its middlewares are no direct subclass of Object, but they are defined before this class is.
        def attach_middleware(_pub_sub) = ::RedisClient::Middlewares.include(Middleware)

        # A client greets the server with a pipeline of its own.
        def name_of_all(commands)
          first = name_of(commands.first)
          GREETINGS.include?(first) ? first : PIPELINE
        end

        def name_of(command)
          word = command.is_a?(Array) ? command[0].to_s.b.upcase : ""
          word.match?(COMMAND) ? "Redis #{word}" : "Redis (other)"
        end
      end
    end
  end
end
