# frozen_string_literal: true

# A profile that is hard on the report. Each stack is 95 frames deep: a shared trunk, one of 5,000 branches, and five
# random frames, over 20,000 methods and 300 endpoints.
class BigProfile < ProfileWriter
  METHODS = 20_000
  THREADS = 16
  INTERVAL_MS = 10

  def initialize(samples)
    super()
    @random = Random.new(1)
    @frame_ids = Array.new(METHODS) do |at|
      varint(@frames[["Klass#{at / 10}#method#{at}", "/app/models/k#{at / 10}.rb", (at % 90) + 1]])
    end
    @trunk = @frame_ids.shift(60).reverse.join
    @branches = Array.new(5000) { random_frames(30) }
    @endpoints = Array.new(300) { |at| message(3 => label("trace endpoint", "C#{at}#show")) }
    @threads = Array.new(THREADS) { |at| constant_fields(at) }
    samples.times { |at| @samples << random_sample(at) }
  end

  private

  def random_frames(count) = Array.new(count) { @frame_ids.sample(random: @random) }.join

  def constant_fields(thread)
    labels = { "thread id" => thread.to_s, "thread name" => "puma #{thread}", "state" => "had cpu" }
    message(2 => [INTERVAL_MS * (10**6), 1, INTERVAL_MS * (10**6), 0], 3 => labels.map { |pair| label(*pair) })
  end

  def random_sample(at)
    stack = random_frames(5) + @branches.sample(random: @random) + @trunk
    ended = label("end_timestamp_ns", @start_ns + (((at / THREADS) + 1) * INTERVAL_MS * (10**6)))
    message(1 => stack, 3 => ended) + @threads[at % THREADS] + @endpoints.sample(random: @random)
  end
end
