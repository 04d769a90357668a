//! How a source describes its records, so that recordings can sum and label them without knowing the source.

use std::hash::{Hash, Hasher};

use profile::StringId;
use profile::dictionary::Marks;

/// The name and the unit of a column of a profile.
pub type SampleType = (&'static str, &'static str);

/// Two numbers in each record, which mean what its kind's labels say.
pub type Details = [u32; 2];

/// A kind of sample. Kinds are told apart by their address, so each must be a `static`.
#[derive(Debug)]
pub struct Kind {
    pub measure: Measure,
    /// The labels that it has beside those of its thread, its request and the application, by their keys.
    pub labels: &'static [(&'static str, Value)],
    /// The name of a placeholder frame to put on top of its stack.
    pub leaf: Option<&'static str>,
}

/// What the two values of a record are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// CPU and wall nanoseconds, sampled about once an interval. A recording with a longer interval keeps fewer.
    SampledTime,
    /// CPU and wall nanoseconds of an event that was timed. Every recording keeps each one.
    MeasuredTime,
    /// CPU and wall nanoseconds of a state that is seen again and again. A record joins its thread's last one if
    /// nothing has changed.
    PolledTime,
    /// CPU and wall nanoseconds that pass while their thread does something else. They have no timestamp, so that
    /// timelines show what the thread did.
    OverlappingTime,
    /// The time and the self time of an operation, whose name is among its origin's labels. Its details are its count,
    /// and the microseconds of that self time for which it was held up.
    Operation(Timing),
    /// Amounts of one or two sample types, made by [`amount`]. They have no timestamp, and are summed by their stack
    /// and labels. A third type counts the records.
    Count(&'static [SampleType]),
    /// The same, of things that are counted one by one. Records may be added up early, so a third type repeats the
    /// first.
    ExactCount(&'static [SampleType]),
    /// Like `Count`, but where the true total of the first type is known, both values are scaled so that the first
    /// add up to it.
    EstimatedCount(&'static [SampleType]),
}

/// How an operation's time is counted, and how far back from the end of its record it reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Plain,
    /// It is inside another of its name, whose time includes its own. So it adds only self time.
    Nested,
    /// Another thread has done it. It reaches back only by its self time, which is the wait for that thread.
    Awaited,
}

/// Where the value of a label comes from. A number is an index into the record's [`Details`], and a label whose text
/// is empty is left out.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Fixed(&'static str),
    /// The detail is the ID of a string in the dictionary.
    Text(usize),
    /// The same, where the application can make values without end.
    BoundedText(usize),
    Number(usize),
    Derived(fn(Details) -> &'static str),
    /// It follows from the last frames of the stack, and from that detail. A kind has at most one such label.
    OfStack(StackRule, usize),
    /// The name of the request with that number or, if it has none, a string in the dictionary.
    Endpoint {
        request: usize,
        otherwise: usize,
    },
}

#[derive(Clone, Copy, Default)]
pub struct Frame<'a> {
    pub name: &'a str,
    pub file: &'a str,
}

/// How many frames a [`StackRule`] gets at most.
pub const FRAMES_FOR_RULES: usize = 24;

/// It gets the frames leaf first.
pub type StackRule = fn(&[Frame], u32) -> &'static str;

/// Amounts can be fractions, so a record counts them in these parts of a whole.
pub(crate) const PARTS: u64 = 256;

/// The value of a record that stands for that many of what its kind counts.
#[inline]
pub fn amount(count: f64) -> u64 {
    (count * PARTS as f64) as u64
}

impl Kind {
    /// The columns that it is summed into, or `None` if it measures time or an operation.
    #[inline]
    pub fn counted_types(&self) -> Option<&'static [SampleType]> {
        match self.measure {
            Measure::Count(types) | Measure::ExactCount(types) | Measure::EstimatedCount(types) => Some(types),
            Measure::SampledTime | Measure::MeasuredTime | Measure::PolledTime | Measure::OverlappingTime => None,
            Measure::Operation(_) => None,
        }
    }

    /// Keeps the strings that the details refer to in the dictionary.
    pub fn mark(&self, details: Details, marks: &mut Marks) {
        for (_, value) in self.labels {
            if let Value::Text(detail) | Value::BoundedText(detail) | Value::Endpoint { otherwise: detail, .. } = *value
            {
                marks.string(StringId(details[detail]));
            }
        }
    }

    /// Leaves out the details that can differ for every request.
    pub(crate) fn without_requests(&self, mut details: Details) -> Details {
        for (_, value) in self.labels {
            if let Value::Endpoint { request, otherwise } = *value {
                (details[request], details[otherwise]) = (0, 0);
            }
        }
        details
    }
}

impl PartialEq for Kind {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}
