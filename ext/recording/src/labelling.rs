//! Gives each sample the labels of its origin and its kind, and keeps the distinct values of each within the limit.

use foldhash::{HashMap, HashSet};
use profile::names::labels;
use profile::{Function, Label, LabelSetId, LabelValue, ProfileBuilder, StackId, StringId};
use smallvec::SmallVec;

use crate::ended::{Ended, Estimate};
use crate::endpoints::MAX_LABEL_VALUES;
use crate::kind::{FRAMES_FOR_RULES, Frame, Kind, Value};
use crate::operations::Sum;
use crate::record::{Event, OPERATION_MARK, Origin, RequestId, SPAN_KEY, Span, ThreadId};

/// How many keys of the application's own a profile keeps.
const MAX_KEYS: usize = 100;

type Labels = SmallVec<[Label; 12]>;

/// The application's labels come before the profiler's own.
fn keep_first_of_each_key(set: &mut Labels) {
    let mut seen = SmallVec::<[StringId; 12]>::new();
    set.retain(|label| {
        let is_new = !seen.contains(&label.key);
        seen.push(label.key);
        is_new
    });
}

pub struct Labelling<'a> {
    ended: &'a Ended,
    /// The sets made so far. The last part of a key is the address of the text that the stack has given.
    sets: HashMap<(Origin, Event, *const u8), LabelSetId>,
    of_stacks: HashMap<(&'static Kind, StackId, u32), &'static str>,
    threads: HashMap<(ThreadId, StringId), Labels>,
    values: HashMap<StringId, HashSet<StringId>>,
}

impl<'a> Labelling<'a> {
    pub fn new(ended: &'a Ended) -> Self {
        let (sets, of_stacks, threads, values) = Default::default();
        Self { ended, sets, of_stacks, threads, values }
    }

    /// `stack` is the record's stack in the profile.
    pub fn of_record(&mut self, out: &mut ProfileBuilder, origin: Origin, event: Event, stack: StackId) -> LabelSetId {
        let of_stack = self.of_stack(out, event, stack);
        let key = (Origin { stack: StackId::EMPTY, ..origin }, event, of_stack.as_ptr());
        if let Some(&known) = self.sets.get(&key) {
            return known;
        }
        let mut set = self.thread(out, origin.thread, origin.thread_name);
        self.context(out, origin.labels, &mut set);
        if let Some(endpoint) = self.ended.endpoint_of(origin.request) {
            set.extend(self.bounded(out, labels::ENDPOINT, endpoint));
        }
        if origin.request != 0 && event.kind.counted_types().is_none() {
            set.push(out.number_label(labels::REQUEST_ID, origin.request.into()));
        }
        self.event(out, event, of_stack, &mut set);
        keep_first_of_each_key(&mut set);
        *self.sets.entry(key).or_insert(out.label_set(&set))
    }

    pub fn of_estimate(&mut self, out: &mut ProfileBuilder, estimate: &Estimate, stack: StackId) -> LabelSetId {
        let (mut set, of_stack) = (Labels::new(), self.of_stack(out, estimate.event, stack));
        self.event(out, estimate.event, of_stack, &mut set);
        set.extend(estimate.endpoint.as_ref().and_then(|endpoint| self.bounded(out, labels::ENDPOINT, endpoint)));
        set.extend(estimate.texts.iter().filter_map(|(key, text)| self.bounded(out, key, text)));
        out.label_set(&set)
    }

    /// `request` is 0 for a sum over several requests, or none.
    pub fn of_operation(
        &mut self,
        out: &mut ProfileBuilder,
        own: LabelSetId,
        endpoint: Option<&str>,
        request: RequestId,
        sum: &Sum,
    ) -> LabelSetId {
        let mut set = Labels::new();
        self.context(out, own, &mut set);
        set.extend(endpoint.and_then(|endpoint| self.bounded(out, labels::ENDPOINT, endpoint)));
        if request != 0 {
            set.push(out.number_label(labels::REQUEST_ID, request.into()));
            let times = [(labels::FIRST_START_NS, sum.first_start_ns), (labels::LAST_END_NS, sum.last_end_ns)];
            set.extend(times.map(|(key, time)| out.number_label(key, time as i64 + self.ended.epoch_offset_ns)));
        }
        keep_first_of_each_key(&mut set);
        out.label_set(&set)
    }

    /// The text of the kind's label that follows from the stack, if it has one.
    fn of_stack(&mut self, out: &ProfileBuilder, Event { kind, details }: Event, stack: StackId) -> &'static str {
        let has_rule = |(_, value): &&(_, Value)| matches!(value, Value::OfStack(..));
        let Some(&(_, Value::OfStack(rule, detail))) = kind.labels.iter().find(has_rule) else { return "" };
        let profile = out.profile();
        self.of_stacks.entry((kind, stack, details[detail])).or_insert_with(|| {
            let functions = profile.frames(stack).take(FRAMES_FOR_RULES).map(|location| profile.function_at(location));
            let frame = |of: &Function| Frame { name: profile.string(of.name), file: profile.string(of.file) };
            rule(&functions.map(frame).collect::<SmallVec<[_; FRAMES_FOR_RULES]>>(), details[detail])
        })
    }

    fn event(&mut self, out: &mut ProfileBuilder, Event { kind, details }: Event, of_stack: &str, set: &mut Labels) {
        for &(key, value) in kind.labels {
            let mut plain = |text: &str| (!text.is_empty()).then(|| out.text_label(key, text));
            set.extend(match value {
                Value::Fixed(text) => plain(text),
                Value::Derived(rule) => plain(rule(details)),
                Value::OfStack(..) => plain(of_stack),
                Value::BoundedText(detail) => {
                    self.bounded(out, key, &self.ended.dictionary.text(StringId(details[detail])))
                }
                Value::Text(detail) => self.text(out, key, StringId(details[detail])),
                Value::Number(detail) => Some(out.number_label(key, details[detail].into())),
                Value::Endpoint { request, otherwise } => match self.ended.endpoint_of(details[request]) {
                    Some(endpoint) => self.bounded(out, key, endpoint),
                    None => self.text(out, key, StringId(details[otherwise])),
                },
            });
        }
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
            if let [OPERATION_MARK, ..] = dictionary.bytes(node.key) {
                // The source has limited these names.
                let key = format!("{}{}", labels::OPERATION_PREFIX, &dictionary.text(node.key)[1..]);
                set.extend(
                    self.ended.filter.has_operations.then(|| out.text_label(&key, &dictionary.text(node.value))),
                );
            } else if dictionary.bytes(node.key) != SPAN_KEY {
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
}
