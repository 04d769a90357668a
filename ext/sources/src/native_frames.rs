//! The C functions beneath a C method. A tick unwinds them and leaves them with its thread, for the sample that takes
//! the tick's time. They get their names only when a profile is made.

use capture::{Runtime, Thread};
use concurrency::Lock;
use recording::Kind;
use vm::gc;
use vm::native::{Catalogue, Unwinder};
use vm::token::InHandler;

use crate::source::{Setup, Source, Tick};

#[derive(Default)]
pub struct NativeFrames {
    catalogue: Lock<Catalogue>,
    unwinder: Lock<Option<Unwinder>>,
}

impl Source for NativeFrames {
    const NAME: &'static str = "the unwinding of native frames";
    const KINDS: &'static [&'static Kind] = &[];
    const WATCHES_LIBRARIES: bool = true;

    fn configure(&self, setup: &Setup) -> bool {
        let runtime = setup.runtime;
        let obstacle = match (Catalogue::IS_SUPPORTED, setup.has_timers) {
            (false, _) => Some("that needs Linux on x86-64 or aarch64"),
            (_, false) => Some("the fallback mode has no signal to unwind from"),
            _ => None,
        };
        let is_on = setup.wanting("native_frames").is_some() && setup.allows::<Self>(obstacle);
        runtime.has_native_frames.set(is_on);
        if is_on && !setup.is_on {
            runtime.threads.live().for_each(|thread| thread.native_ticks.lock().make_room());
            self.look_for_libraries(runtime);
        }
        is_on
    }

    fn stop(&self) {
        (*self.catalogue.lock(), *self.unwinder.lock()) = Default::default();
    }

    fn look_for_libraries(&self, runtime: &Runtime) {
        let mut catalogue = self.catalogue.lock();
        if let Some(vm) = runtime.private_vm().filter(|_| catalogue.catch_up()) {
            let new = Unwinder::new(&catalogue, vm.in_interpreter);
            let _old = self.unwinder.lock().replace(new);
        }
    }

    #[inline]
    fn timer_fired(&self, _: &Runtime, handler: &InHandler, thread: &Thread, tick: Tick) {
        if !(tick.has_gvl && gc::is_running(handler))
            && let (Some(mut unwinder), Some(mut ticks)) = (self.unwinder.try_lock(), thread.native_ticks.try_lock())
            && let Some(unwinder) = unwinder.as_mut()
        {
            ticks.add(unwinder.unwind(tick.registers), tick.has_gvl, tick.weight);
        }
    }
}
