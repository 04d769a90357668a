# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Labels what Action Cable's workers do with the class of the channel or the connection.
    module ActionCable
      # Prepended to ActionCable::Channel::Base.
      module Channel
        def subscribe_to_channel(...) = Work.named("#{self.class.name}#subscribed") { super }

        def unsubscribe_from_channel(...) = Work.named("#{self.class.name}#unsubscribed") { super }

        private

        # By now the action, which the client names, is known to exist.
        def dispatch_action(action, *) = Work.named("#{self.class.name}##{action}") { super }

        def stream_handler(...)
          handler = super
          name = "#{self.class.name} (stream)"
          ->(message) { Work.named(name) { handler.call(message) } }
        end

        # The callback runs with the channel as its `self`.
        def start_periodic_timer(callback, **options)
          name = "#{self.class.name} (timer)"
          super(proc { Work.named(name) { instance_exec(&callback) } }, **options)
        end
      end

      # Prepended to ActionCable::Connection::Base.
      module Connection
        def handle_open(...) = Work.named("#{self.class.name}#connect") { super }

        def handle_close(...) = Work.named("#{self.class.name}#disconnect") { super }
      end

      def self.attach_channel(channel) = channel.prepend(Channel)

      def self.attach_connection(connection) = connection.prepend(Connection)
    end
  end
end
