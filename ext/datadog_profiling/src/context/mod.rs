//! What a fiber is working on: its labels, its span and its request.
//!
//! Each fiber's context hangs on its Fiber object, and the running fiber's is copied to the thread's slot, where a
//! sample can read it without Ruby. It is interned only when a sample needs it.

pub mod api;
mod fibers;
pub mod request;

use std::sync::Arc;

pub use fibers::{load, ruby, switched};
use profile::LabelSetId;
use profile::dictionary::Dictionary;
use profile::record::{RequestId, SPAN_KEY, Span};
use vm::os::clock;

use self::request::Request;
use crate::engine::Engine;
use crate::threads::Slot;

pub type Labels = Arc<[(Arc<str>, Arc<str>)]>;

#[derive(Clone, Default)]
pub struct Context {
    labels: Option<Labels>,
    span: Option<Span>,
    request: Option<Arc<Request>>,
}

impl Context {
    fn is_empty(&self) -> bool {
        self.labels.is_none() && self.span.is_none() && self.request().is_none()
    }

    /// The innermost request that has not finished.
    #[inline]
    pub fn request(&self) -> Option<&Arc<Request>> {
        self.requests().next()
    }

    fn requests(&self) -> impl Iterator<Item = &Arc<Request>> {
        std::iter::successors(self.request.as_ref(), |request| request.outer.as_ref())
            .filter(|request| !request.is_finished())
    }

    #[inline]
    pub fn sampled_request(&self) -> RequestId {
        self.request().map_or(0, |request| request.note_sampled())
    }

    pub fn intern(&self, dictionary: &mut Dictionary) -> Option<LabelSetId> {
        let mut labels = self.labels.iter().flat_map(|labels| labels.iter());
        let set = labels
            .try_fold(LabelSetId::EMPTY, |set, (key, value)| dictionary.label(set, key.as_bytes(), value.as_bytes()))?;
        self.span.map_or(Some(set), |span| dictionary.label(set, SPAN_KEY, &span.to_bytes()))
    }
}

/// The context of a thread's running fiber.
#[derive(Default)]
pub struct Current {
    pub context: Context,
    /// The thread's CPU, GC and GVL clocks when its requests were last charged.
    charged: [u64; 3],
}

impl Current {
    /// Adds the time since the last call to the requests. Only the slot's own thread may call it.
    fn charge(&mut self, slot: &Slot) {
        let now = [slot.cpu.clock(), slot.gc.total.get(), slot.waits.gvl_total.get()];
        let before = std::mem::replace(&mut self.charged, now);
        let spent = std::array::from_fn(|clock| now[clock].saturating_sub(before[clock]));
        self.context.requests().for_each(|request| request.charge(spent));
    }
}

/// Makes `context` that of the slot's own thread.
fn enter(engine: &Engine, slot: &Slot, context: Context) {
    let Some(mut data) = slot.data.lock_briefly() else { return };
    let request = context.request().map_or(0, |request| request.id.into());
    if request != slot.request.get() {
        data.current.charge(slot);
        engine.holds.note_end(slot, clock::monotonic());
        slot.request.set(request);
    }
    (data.current.context, data.labels_id) = (context, None);
}
