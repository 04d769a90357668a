# frozen_string_literal: true

# What following one request adds, with the recorder's work on it: nanoseconds, and Ruby objects. As in Rails, the
# request has an ID, gets its name from an action, and has a body that is closed.
require_relative "contenders"

TIMES = QUICK ? 10 : 20_000
RANK = DatadogProfiling.const_get(:Integrations)::Work::FRAMEWORK
REQUEST = { "REQUEST_METHOD" => "GET", "PATH_INFO" => "/posts/1", "action_dispatch.request_id" => "f" * 36 }.freeze
RESPONSE = [200, {}, ["page"].each].freeze
PLAIN = ->(_) { RESPONSE }
FOLLOWED = DatadogProfiling::Middleware.new(->(_) { Context.offer_action("PostsController", "show", RANK) || RESPONSE })

def serve(application)
  body = application.call(REQUEST).last
  body.each(&:itself)
  body.close if body.respond_to?(:close)
end

def cost(application)
  before = GC.stat(:total_allocated_objects)
  time = process_cpu_of { TIMES.times { serve(application) } }
  [time, GC.stat(:total_allocated_objects) - before].map { |total| total.fdiv(TIMES) }
end

ours(full_rate: false).call do
  cost(FOLLOWED)
  rounds = Array.new(ROUNDS) { [cost(PLAIN), cost(FOLLOWED)] }
  report(**%i[none ours].zip(rounds.transpose).to_h)
end
