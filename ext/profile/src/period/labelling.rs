//! Gives each kind of record its labels, keeping the distinct values of each within the limit.

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{Ended, LiveObject, MAX_LABEL_VALUES};
use crate::names::{labels, states};
use crate::record::{Collection, Event, GC_CAUSES, GC_REASONS, Origin, RequestId, SPAN_KEY, Span, ThreadId};
use crate::{Label, LabelSetId, LabelValue, ProfileBuilder, StackId, StringId};

/// How many keys of the application's own a profile keeps.
const MAX_KEYS: usize = 100;

type Labels = SmallVec<[Label; 12]>;

pub struct Labelling<'a> {
    ended: &'a Ended,
    sets: HashMap<(Origin, Event, *const u8), LabelSetId>,
    threads: HashMap<(ThreadId, StringId), Labels>,
    values: HashMap<StringId, HashSet<StringId>>,
}

impl<'a> Labelling<'a> {
    pub fn new(ended: &'a Ended) -> Self {
        Self { ended, sets: HashMap::default(), threads: HashMap::default(), values: HashMap::default() }
    }

    /// `waiting` is the state that the record has if it is a wait.
    pub fn of_record(&mut self, out: &mut ProfileBuilder, origin: Origin, event: Event, waiting: &str) -> LabelSetId {
        let key = (Origin { stack: StackId::EMPTY, ..origin }, event, waiting.as_ptr());
        if let Some(&known) = self.sets.get(&key) {
            return known;
        }
        let mut set = self.thread(out, origin.thread, origin.thread_name);
        self.context(out, origin.labels, &mut set);
        if let Some(endpoint) = (self.ended.endpoint_of)(origin.request) {
            set.extend(self.bounded(out, labels::ENDPOINT, &endpoint));
        }
        if origin.request != 0 && !matches!(event, Event::Allocation { .. }) {
            set.push(out.number_label(labels::REQUEST_ID, origin.request.into()));
        }
        match event {
            Event::Cpu => set.push(out.text_label(labels::STATE, states::HAD_CPU)),
            Event::Gc(collection) => Self::collection(out, collection, &mut set),
            Event::Wait | Event::PolledWait => set.push(out.text_label(labels::STATE, waiting)),
            Event::GvlWait { holder, holder_name } => self.gvl_wait(out, holder, holder_name, &mut set),
            Event::Allocation { class, vm_type, .. } => {
                set.extend(self.text(out, labels::ALLOCATION_CLASS, class));
                set.extend(self.text(out, labels::VM_TYPE, vm_type));
            }
        }
        *self.sets.entry(key).or_insert(out.label_set(&set))
    }

    pub fn of_live_object(&mut self, out: &mut ProfileBuilder, object: &LiveObject) -> LabelSetId {
        let mut set: Labels = self.text(out, labels::ALLOCATION_CLASS, object.class).into_iter().collect();
        set.push(out.number_label(labels::GC_GEN_AGE, object.age as i64));
        set.extend(object.endpoint.as_ref().and_then(|endpoint| self.bounded(out, labels::ENDPOINT, endpoint)));
        out.label_set(&set)
    }

    fn text(&self, out: &mut ProfileBuilder, key: &str, value: StringId) -> Option<Label> {
        let value = self.ended.dictionary.text(value);
        (!value.is_empty()).then(|| out.text_label(key, &value))
    }

    fn bounded(&mut self, out: &mut ProfileBuilder, key: &str, value: &str) -> Option<Label> {
        let key = out.string(key);
        if value.is_empty() || (self.values.len() >= MAX_KEYS && !self.values.contains_key(&key)) {
            return None;
        }
        let seen = self.values.entry(key).or_default();
        let known = out.find_string(value).is_some_and(|id| seen.contains(&id));
        let value = out.string(if known || seen.len() < MAX_LABEL_VALUES { value } else { labels::OVERFLOW });
        seen.insert(value);
        Some(Label { key, value: LabelValue::Text(value) })
    }

    fn thread(&mut self, out: &mut ProfileBuilder, thread: ThreadId, name: StringId) -> Labels {
        if let Some(known) = self.threads.get(&(thread, name)) {
            return known.clone();
        }
        let id = (thread.serial != 0).then(|| out.text_label(labels::THREAD_ID, &thread.to_string()));
        let set: Labels = id.into_iter().chain(self.text(out, labels::THREAD_NAME, name)).collect();
        self.threads.entry((thread, name)).or_insert(set).clone()
    }

    fn context(&mut self, out: &mut ProfileBuilder, mut id: LabelSetId, set: &mut Labels) {
        let dictionary = &self.ended.dictionary;
        while id != LabelSetId::EMPTY {
            let node = dictionary.labels[id.index()];
            if dictionary.bytes(node.key) != SPAN_KEY {
                set.extend(self.bounded(out, &dictionary.text(node.key), &dictionary.text(node.value)));
            } else if let Some(span) = Span::from_bytes(dictionary.bytes(node.value)) {
                set.push(out.number_label(labels::SPAN_ID, span.id as i64));
                set.push(out.number_label(labels::LOCAL_ROOT_SPAN_ID, span.local_root_id as i64));
                if span.trace_id != 0 {
                    set.push(out.text_label(labels::TRACE_ID, &format!("{:032x}", span.trace_id)));
                }
            }
            id = node.parent;
        }
    }

    fn collection(out: &mut ProfileBuilder, collection: Collection, set: &mut Labels) {
        set.push(out.text_label(labels::STATE, states::HAD_CPU));
        set.push(out.text_label(labels::EVENT, labels::EVENT_GC));
        if collection.cause != 0 {
            set.push(out.text_label(labels::GC_TYPE, if collection.reason == 0 { "minor" } else { "major" }));
            set.push(out.text_label(labels::GC_CAUSE, GC_CAUSES[usize::from(collection.cause)].1));
        }
        if collection.reason != 0 {
            set.push(out.text_label(labels::GC_REASON, GC_REASONS[usize::from(collection.reason)].1));
        }
    }

    fn gvl_wait(&mut self, out: &mut ProfileBuilder, holder: RequestId, holder_name: StringId, set: &mut Labels) {
        set.push(out.text_label(labels::STATE, states::WAITING_FOR_GVL));
        set.extend(match (self.ended.endpoint_of)(holder) {
            Some(endpoint) => self.bounded(out, labels::GVL_HOLDER, &endpoint),
            None => self.text(out, labels::GVL_HOLDER, holder_name),
        });
    }
}
