# frozen_string_literal: true

require_relative "../context"

module DatadogProfiling
  module Integrations
    # Labels a task's actions with its name. It is no Work, so that jobs and requests inside it keep their own.
    module Rake
      # These only run jobs, for as long as the process lives.
      WORKERS = /\A(?:jobs:work(?:off)?|resque:(?:work|workers|pool|scheduler)|solid_queue:start|qc:work)\z/

      # Prepended to Rake::Task.
      module Task
        def execute(...)
          request = Integrations.guard("labelling a task") { Rake.start(self) }
          super
        ensure
          request&.finish
        end
      end

      class << self
        def attach(task) = task.prepend(Task)

        # A task that a request, a job or another task invokes is part of that one.
        def start(task)
          return if task.actions.empty? || Context.request || WORKERS.match?(task.name.b)

          Context.begin_request("rake #{task.name}")
        end
      end
    end
  end
end
