# frozen_string_literal: true

module DatadogProfiling
  # Wraps the few core methods after which the profiler must act, and for which Ruby has no event.
  #
  # Each is replaced where it is defined. Had it been prepended to, a library that later wraps the same method with
  # `alias_method` would recurse for ever.
  module ProcessHooks
    # The new methods. Each calls the old one, which is kept as `datadog_profiling_<name>`.
    module Wrappers
      # `upto` yields if the pid is 0, and returns it. YJIT would compile the untaken side of an `if` anew in every
      # child, which costs more than 2 ms.
      def _fork = datadog_profiling__fork.upto(0) { Lifecycle.resume_in_child }

      # It forks without Process._fork, and its parent exits without running exit hooks.
      def daemon(*arguments) = Departure.around { datadog_profiling_daemon(*arguments) }

      def exec(*arguments) = Departure.around { datadog_profiling_exec(*arguments) }

      def exit!(*arguments) = Departure.at_once { datadog_profiling_exit!(*arguments) }

      # With "-" and a block it forks, and the child ends with the block, running no exit hook.
      def popen(*arguments, **options, &block)
        return datadog_profiling_popen(*arguments, **options, &block) unless block && arguments.include?("-")

        datadog_profiling_popen(*arguments, **options) { |pipe| pipe ? yield(pipe) : Departure.after { yield nil } }
      end

      # The application may take the profiler's signal, or reset it.
      def trap(*arguments, &)
        datadog_profiling_trap(*arguments, &)
      ensure
        Native.recheck_signal
      end

      # A sample cannot call Thread#name, so the sampler keeps a copy.
      def name=(name)
        (self.datadog_profiling_name = name).tap { ProcessHooks.name_thread(self) }
      end

      # Some hooks must be off before a second Ractor exists.
      def new(...)
        Native.prepare_for_ractor
        ractor = datadog_profiling_new(...)
        Native.name_ractor(ractor, ractor.name) if ractor.instance_of?(Ractor) && ractor.name
        ractor
      end

      # The waits of its fibers are seen by a hook that other programs do without.
      def set_scheduler(scheduler) # rubocop:disable Naming/AccessorMethodName
        Native.watch_fibers
        datadog_profiling_set_scheduler(scheduler)
      end

      # Before 3.3, a sample that is due as one of these falls asleep can lose the value, or hand it over twice.
      def take = ProcessHooks.without_jobs { datadog_profiling_take }

      def select(...) = ProcessHooks.without_jobs { datadog_profiling_select(...) }

      def yield(...) = ProcessHooks.without_jobs { datadog_profiling_yield(...) }

      # The signal handler must stop walking stacks before ZJIT compiles. It does not start beside YJIT.
      def enable(...)
        Native.prepare_for_zjit unless defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled?
        datadog_profiling_enable(...)
      end
    end

    # The same for Thread. A thread that a request starts belongs to that request.
    module ThreadStarters
      def new(...) = Native.pass_request_to(datadog_profiling_new(...))

      def start(...) = Native.pass_request_to(datadog_profiling_start(...))

      def fork(...) = Native.pass_request_to(datadog_profiling_fork(...))
    end

    @installed = false

    class << self
      def install
        return if @installed

        wrapped = { Process.singleton_class => %i[_fork daemon exec exit!], Signal.singleton_class => %i[trap],
                    Kernel => %i[trap exec exit!], Kernel.singleton_class => %i[trap exec exit!],
                    IO.singleton_class => %i[popen], Thread => %i[name=], Ractor.singleton_class => %i[new],
                    Fiber.singleton_class => %i[set_scheduler] }
        wrapped[RubyVM::ZJIT.singleton_class] = %i[enable] if defined?(RubyVM::ZJIT)
        if RUBY_VERSION < "3.3"
          wrapped[Ractor] = %i[take]
          wrapped[Ractor.singleton_class] += %i[select yield]
        end
        wrapped.each { |owner, names| names.each { |name| wrap(owner, name) } }
        ThreadStarters.instance_methods.each { |name| wrap(Thread.singleton_class, name, ThreadStarters) }
        @installed = true
      end

      def name_thread(thread)
        name = Thread.instance_method(:name).bind_call(thread)
        Native.name_thread(thread, name || ("main" if thread.equal?(Thread.main)))
      end

      def without_jobs
        Native.hold_jobs
        yield
      ensure
        Native.release_jobs
      end

      private

      def wrap(owner, name, wrappers = Wrappers)
        kept = :"datadog_profiling_#{name}"
        return if owner.frozen? || owner.private_method_defined?(kept, false)

        original = own_method(owner, name) or return

        hidden = owner.private_method_defined?(name, false)
        owner.define_method(kept, original)
        owner.remove_method(name).define_method(name, wrappers.instance_method(name))
        owner.__send__(:private, kept, *(name if hidden))
      end

      # The one beneath whatever has been prepended.
      def own_method(owner, name)
        method = owner.instance_method(name) if owner.method_defined?(name) || owner.private_method_defined?(name)
        method = method.super_method while method && method.owner != owner
        method
      end
    end
  end
  private_constant :ProcessHooks
end
