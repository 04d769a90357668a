//! Takes a sample apart without decoding what is likely to repeat from one to the next: its stack and its labels.

use prost::Message;

use super::fields::{LABEL_KEY, SAMPLE_LABEL, SAMPLE_LOCATION_ID, field, next_part, varint};
use super::wire;

#[derive(Default)]
pub struct SampleParts {
    /// The packed IDs of its locations, leaf first.
    pub stack: Vec<u8>,
    /// A message with only its labels, but for a timestamp that is written in the usual way.
    pub labels: Vec<u8>,
    pub timestamp: Option<i64>,
    rest: wire::Sample,
    /// How a label with the timestamp's key begins.
    timestamp_start: Vec<u8>,
}

impl SampleParts {
    pub fn new(timestamp_key: Option<usize>) -> Self {
        let mut parts = Self::default();
        field(LABEL_KEY, timestamp_key.map_or(u64::MAX, |key| key as u64), &mut parts.timestamp_start);
        parts
    }

    pub fn values(&self) -> &[i64] {
        &self.rest.value
    }

    /// `None` if it is damaged.
    pub fn read(&mut self, mut sample: &[u8]) -> Option<()> {
        self.stack.clear();
        self.labels.clear();
        self.rest.clear();
        self.timestamp = None;
        while !sample.is_empty() {
            let (from, part) = (sample, next_part(&mut sample)?);
            let whole = &from[..from.len() - sample.len()];
            match part {
                (SAMPLE_LOCATION_ID, Some(ids @ [.., 0..=0x7f])) => self.stack.extend_from_slice(ids),
                (SAMPLE_LABEL, Some(label)) if self.is_timestamp(label) => {
                    self.timestamp = Some(wire::Label::decode(label).ok()?.num);
                }
                (SAMPLE_LABEL, Some(_)) => self.labels.extend_from_slice(whole),
                _ => {
                    self.rest.merge(whole).ok()?;
                    self.rest.location_id.drain(..).for_each(|id| varint(id, &mut self.stack));
                    if !self.rest.label.is_empty() {
                        self.rest.label.clear();
                        self.labels.extend_from_slice(whole);
                    }
                }
            }
        }
        Some(())
    }

    /// Most labels differ in their second byte, so this is quicker than a call to compare.
    fn is_timestamp(&self, label: &[u8]) -> bool {
        label.iter().take(self.timestamp_start.len()).eq(&self.timestamp_start)
    }
}
