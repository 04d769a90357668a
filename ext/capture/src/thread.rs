//! What is kept for one Ruby thread, whichever sources are on.

use std::num::NonZeroU64;
use std::sync::Arc;

use accounting::thread_clock::{ThreadClock, Totals};
use concurrency::chains::Link;
use concurrency::{Atomic, Counter, Lock, Reading};
use profile::{LabelSetId, StringId};
use recording::record::{RequestId, ThreadId};
use vm::Value;
use vm::polls::Polled;
use vm::private::{Callers, FrameBuffer, FrameInfo, LockSign, RactorPointer, ThreadPointer};

use crate::clocks::SystemClocks;
use crate::context::{Context, Request, SharedContext};
use crate::native_ticks::NativeTicks;

/// Names one thread for good: its serial number in the process, above the index that a later thread may reuse.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ThreadHandle(NonZeroU64);

impl ThreadHandle {
    pub(crate) fn new(serial: u32, index: u16) -> Option<Self> {
        NonZeroU64::new(u64::from(serial) << 16 | u64::from(index)).map(Self)
    }

    #[inline]
    pub fn number(self) -> u64 {
        self.0.get()
    }

    #[inline]
    pub(crate) fn index(self) -> u16 {
        self.number() as u16
    }
}

/// Threads write to their own at each wait, so no two share a cache line.
#[derive(Default)]
#[repr(align(64))]
pub struct Thread {
    /// It is absent while no thread has this entry of the registry.
    pub(crate) handle: Atomic<Option<ThreadHandle>>,
    pub(crate) index: Atomic<u16>,
    /// The Thread object, which is kept alive while the entry is in use.
    pub(crate) object: Atomic<Value>,
    pub(crate) pointer: Atomic<ThreadPointer>,
    pub(crate) ractor: Atomic<RactorPointer>,
    pub(crate) link_by_key: Link,
    pub(crate) link_by_pointer: Link,
    pub(crate) shares_native_threads: Atomic<bool>,
    pub(crate) first_native_thread: Atomic<u32>,
    /// The innermost request of its context, for readers that cannot take a lock.
    pub(crate) request: Atomic<RequestId>,
    /// The same for the request that it helps, as of its last sample.
    pub(crate) helped: Atomic<RequestId>,
    pub lock_sign: Atomic<LockSign>,
    /// The sources have been told that its wait is for a lock.
    pub awaits_lock: Atomic<bool>,
    pub has_scheduler: Atomic<bool>,
    /// What Ruby is waiting for in this wait of the thread's.
    pub polled: Atomic<Polled>,
    /// The number of the last scan that has visited it.
    pub scanned: Atomic<u64>,
    /// When it last gave up the GVL or got it, as far as events have told.
    pub changed_at: Reading,
    /// How often it has got the GVL.
    pub turns: Counter,
    pub clock: ThreadClock,
    pub native_ticks: Lock<NativeTicks>,
    pub(crate) data: Lock<ThreadData>,
}

/// An ID in the dictionary. It is good while the dictionary's generation, and the version of what it stands for, last.
#[derive(Clone, Copy)]
pub struct Interned<T> {
    pub id: T,
    pub generation: u32,
    pub version: u64,
}

#[derive(Default)]
pub struct ThreadData {
    /// Its frames as they were in its last walk.
    pub buffer: FrameBuffer,
    pub name: Option<Arc<[u8]>>,
    pub name_id: Option<Interned<StringId>>,
    /// It is absent in the main Ractor.
    pub ractor_name: Option<Arc<[u8]>>,
    /// That of the fiber that is running, if that has one.
    pub context: Option<SharedContext>,
    pub labels_id: Option<Interned<LabelSetId>>,
    /// The thread's totals when its requests were last charged.
    pub charged: Totals,
}

impl Thread {
    #[inline]
    pub fn handle(&self) -> Option<ThreadHandle> {
        self.handle.get()
    }

    /// Its place in each [`PerThread`](crate::PerThread) table.
    #[inline]
    pub fn index(&self) -> u16 {
        self.index.get()
    }

    #[inline]
    pub fn id(&self) -> ThreadId {
        let serial = self.handle().map_or(0, |handle| handle.number() >> 16) as u32;
        ThreadId { native: self.first_native_thread(), serial }
    }

    #[inline]
    pub fn object(&self) -> Value {
        self.object.get()
    }

    #[inline]
    pub fn pointer(&self) -> ThreadPointer {
        self.pointer.get()
    }

    #[inline]
    pub fn ractor(&self) -> RactorPointer {
        self.ractor.get()
    }

    #[inline]
    pub fn is_in_main_ractor(&self) -> bool {
        self.ractor() == RactorPointer::MAIN
    }

    /// True if it can change native threads whenever it waits.
    #[inline]
    pub fn shares_native_threads(&self) -> bool {
        self.shares_native_threads.get()
    }

    #[inline]
    pub fn callers(&self) -> Callers {
        if self.has_scheduler.get() { Callers::OfEnumerators } else { Callers::All }
    }

    /// The kernel's number for the native thread that it began on, or 0 if that is not known.
    #[inline]
    pub fn first_native_thread(&self) -> u32 {
        self.first_native_thread.get()
    }

    /// It leaves out a request that the thread only helps.
    pub fn own_request_id(&self) -> RequestId {
        self.request.get()
    }

    #[inline]
    pub fn request_id(&self) -> RequestId {
        match self.request.get() {
            0 => self.helped.get(),
            own => own,
        }
    }

    pub(crate) fn set_ractor_name(&self, name: &Arc<[u8]>) {
        if let Some(mut data) = self.data.lock_briefly() {
            (data.ractor_name, data.labels_id) = (Some(name.clone()), None);
        }
    }

    /// Lets the running fiber help with a request for as long as that lasts.
    pub fn help(&self, request: Arc<Request>) {
        self.helped.set(request.id);
        self.data.lock_briefly().iter_mut().for_each(|data| _ = data.context.get_or_insert_default());
        self.with_context(|context| context.help(request));
    }

    pub fn name(&self) -> Option<Arc<[u8]>> {
        self.data.lock_briefly()?.name.clone()
    }

    pub fn rename(&self, name: Option<Arc<[u8]>>) {
        if let Some(mut data) = self.data.lock_briefly() {
            (data.name, data.name_id) = (name, None);
        }
    }

    /// The frames of its last walk, root first.
    pub fn last_frames(&self) -> Vec<FrameInfo> {
        self.data.lock().buffer.frames().to_vec()
    }

    /// Reads or changes the context of the running fiber in place. `None` if that fiber has none.
    #[inline]
    pub fn with_context<T>(&self, work: impl FnOnce(&mut Context) -> T) -> Option<T> {
        let data = self.data.lock_briefly()?;
        let mut context = data.context.as_ref()?.lock_briefly()?;
        Some(work(&mut context))
    }

    /// The innermost request that has not finished.
    pub fn request(&self) -> Option<Arc<Request>> {
        self.with_context(|context| context.request().cloned())?
    }

    /// Adds the time since the last call to the requests that it is working for. Only the thread itself may call it.
    pub fn charge_requests(&self) {
        self.data.lock_briefly().iter_mut().for_each(|data| self.charge(data));
    }

    /// Goes on to another request in the same context, or to none. Only the thread itself may call it.
    pub fn set_request(&self, request: Option<Arc<Request>>) {
        let Some(mut data) = self.data.lock_briefly() else { return };
        let spent = self.take_spent(&mut data);
        if let Some(mut context) = data.context.as_ref().and_then(|context| context.lock_briefly()) {
            context.requests().for_each(|request| request.charge(spent));
            self.request.set(context.set_request(request));
        }
    }

    /// Goes on in the context of another fiber, and returns the last one. Only the thread itself may call it.
    pub fn set_context(&self, context: Option<SharedContext>) -> Option<SharedContext> {
        let mut data = self.data.lock_briefly()?;
        let ids = |context: &Context| [context.request(), context.helped()].map(|it| it.map_or(0, |it| it.id));
        let [request, helped] = context.as_ref().and_then(|it| Some(ids(&*it.lock_briefly()?))).unwrap_or_default();
        if request != self.request.get() {
            self.charge(&mut data);
            self.request.set(request);
        }
        self.helped.set(helped);
        data.labels_id = None;
        std::mem::replace(&mut data.context, context)
    }

    fn take_spent(&self, data: &mut ThreadData) -> Totals {
        let totals = self.clock.totals(&SystemClocks);
        totals.since(std::mem::replace(&mut data.charged, totals))
    }

    fn charge(&self, data: &mut ThreadData) {
        let spent = self.take_spent(data);
        let context = data.context.as_ref().and_then(|context| context.lock_briefly());
        context.iter().flat_map(|context| context.requests()).for_each(|request| request.charge(spent));
    }
}
