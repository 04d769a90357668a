//! What a fiber is working on: its labels, its span, its operations and its request.
//!
//! A fiber's context is one value, which its Fiber object holds and its thread points at while the fiber runs. So a
//! change is made in place, and a sample can read the context without Ruby.

mod in_flight;
mod labels;
mod operations;
mod request;
mod text;

use std::sync::Arc;

use concurrency::Lock;
use profile::LabelSetId;
use profile::dictionary::Dictionary;
use recording::record::{RequestId, SPAN_KEY, Span};

pub use self::in_flight::{InFlight, NewRequests};
use self::labels::LabelStack;
pub use self::labels::{MAX_LABELS, Mark, TooManyLabels};
pub use self::operations::{Elapsed, OpenOperation, OpenOperations, OperationName};
pub use self::request::Request;
pub use self::text::Text;

pub type SharedContext = Arc<Lock<Context>>;

#[derive(Default)]
pub struct Context {
    labels: LabelStack,
    span: Option<Span>,
    operations: OpenOperations,
    request: Option<Arc<Request>>,
    /// The request that has started this thread. Samples belong to it while it lasts, but it is not charged by clocks:
    /// its time is that of its own thread.
    helped: Option<Arc<Request>>,
    /// It rises with each change of the labels, the span or the operations.
    version: u64,
}

impl Context {
    /// The context that a fiber begins with if this one starts it. `None` if there is nothing to inherit.
    pub fn for_child(&self) -> Option<Self> {
        let is_empty = self.labels.iter().next().is_none() && self.span.is_none() && self.served().is_none();
        let (span, request, helped) = (self.span, self.request.clone(), self.helped.clone());
        (!is_empty).then(|| Self { labels: self.labels.flattened(), span, request, helped, ..Self::default() })
    }

    pub fn help(&mut self, request: Arc<Request>) {
        self.helped = Some(request);
    }

    /// The request that its samples belong to.
    #[inline]
    pub fn served(&self) -> Option<&Arc<Request>> {
        self.request().or_else(|| self.helped())
    }

    #[inline]
    pub(crate) fn helped(&self) -> Option<&Arc<Request>> {
        self.helped.as_ref().filter(|request| !request.is_finished())
    }

    /// What [`Self::restore_labels`] needs to undo all the labels that are set from now on.
    #[inline]
    pub fn label_mark(&self) -> Mark {
        self.labels.mark()
    }

    /// An empty value hides the key's outer one.
    #[inline]
    pub fn set_label(&mut self, key: &[u8], value: &[u8]) -> Result<(), TooManyLabels> {
        self.version += 1;
        self.labels.set(key, value)
    }

    #[inline]
    pub fn restore_labels(&mut self, mark: Mark) {
        self.version += 1;
        self.labels.restore(mark);
    }

    pub fn set_span(&mut self, span: Option<Span>) {
        (self.span, self.version) = (span, self.version + 1);
    }

    #[inline]
    pub fn operations(&mut self) -> &mut OpenOperations {
        self.version += 1;
        &mut self.operations
    }

    /// The innermost request that has not finished.
    #[inline]
    pub fn request(&self) -> Option<&Arc<Request>> {
        self.requests().next()
    }

    /// The requests that have not finished, innermost first.
    #[inline]
    pub fn requests(&self) -> impl Iterator<Item = &Arc<Request>> {
        std::iter::successors(self.request.as_ref(), |request| request.outer.as_ref())
            .filter(|request| !request.is_finished())
    }

    /// Returns the number of the innermost request after that.
    pub(crate) fn set_request(&mut self, request: Option<Arc<Request>>) -> RequestId {
        let left = std::mem::replace(&mut self.request, request).map_or(0, |left| left.id);
        if left != 0 && self.requests().all(|open| open.id != left) {
            self.operations().abandon(left);
        }
        self.request().map_or(0, |request| request.id)
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    /// Adds the application's own labels alone.
    #[inline]
    pub(crate) fn intern_own(&self, dictionary: &mut Dictionary, base: LabelSetId) -> Option<LabelSetId> {
        self.labels.iter().try_fold(base, |set, (key, value)| dictionary.label(set, key, value))
    }

    pub(crate) fn intern(&self, dictionary: &mut Dictionary, base: LabelSetId) -> Option<LabelSetId> {
        let set = self.operations.intern(dictionary, base).and_then(|set| self.intern_own(dictionary, set))?;
        self.span.map_or(Some(set), |span| dictionary.label(set, SPAN_KEY, &span.to_bytes()))
    }
}
