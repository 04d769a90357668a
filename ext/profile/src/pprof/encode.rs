//! Writes a [`Profile`] as pprof.
//!
//! Samples are most of the bytes, and most of a sample repeats. Protobuf lets a message be the concatenation of its
//! parts, so each stack and each label set is encoded once and then copied.
//!
//! A minute's profile is megabytes before compression, and touching that much fresh memory costs more than encoding
//! does. So it goes out in chunks that stay in the cache.

use std::borrow::Borrow;
use std::io::{self, Write};

use prost::Message;

use super::fields::{
    LABEL_KEY, LABEL_NUM, SAMPLE, SAMPLE_LABEL, SAMPLE_LOCATION_ID, SAMPLE_VALUE, field, varint, varint_len,
};
use super::{CHUNK_BYTES, tables, wire};
use crate::{Label, LabelValue, Profile, Sample, StackId, StackNode};

/// The first sample type is the default one.
pub fn encode(profile: &Profile) -> Vec<u8> {
    let mut out = Vec::new();
    write(profile, &mut out).expect("a Vec takes every write");
    out
}

/// Like [`encode`], a chunk at a time.
pub fn write(profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
    write_derived(profile, &[], &profile.samples, out)
}

/// Writes a variant of another profile without copying its two large tables.
///
/// `samples` take the place of the profile's own, and the profile's stacks are numbered on from `first_stacks`.
pub fn write_derived(
    profile: &Profile,
    first_stacks: &[StackNode],
    samples: impl IntoIterator<Item = impl Borrow<Sample>>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let timestamp_key = tables::write(profile, out)?;

    let label_sets: Vec<_> = profile.label_sets.iter().map(|labels| encode_labels(labels)).collect();
    let stacks = PackedStacks::new(first_stacks, &profile.stacks);
    let (mut chunk, mut rest) = (Vec::with_capacity(CHUNK_BYTES * 9 / 8), Vec::new());
    for sample in samples {
        let sample = sample.borrow();
        rest.clear();
        encode_values_and_labels(sample, &label_sets[sample.labels.index()], timestamp_key, &mut rest);
        let stack_bytes = stacks.len(sample.stack);
        field(SAMPLE, (1 + varint_len(stack_bytes as u64) + stack_bytes + rest.len()) as u64, &mut chunk);
        field(SAMPLE_LOCATION_ID, stack_bytes as u64, &mut chunk);
        stacks.copy(sample.stack, &mut chunk);
        chunk.extend_from_slice(&rest);
        if chunk.len() >= CHUNK_BYTES {
            out.write_all(&chunk)?;
            chunk.clear();
        }
    }
    out.write_all(&chunk)
}

fn encode_labels(labels: &[Label]) -> Vec<u8> {
    let label = labels.iter().map(|label| match label.value {
        LabelValue::Text(text) => wire::Label { key: label.key.0.into(), str: text.0.into(), num: 0 },
        LabelValue::Number(num) => wire::Label { key: label.key.0.into(), str: 0, num },
    });
    wire::Sample { label: label.collect(), ..Default::default() }.encode_to_vec()
}

fn encode_values_and_labels(sample: &Sample, labels: &[u8], timestamp_key: u64, out: &mut Vec<u8>) {
    let values = sample.values.iter().map(|value| *value as u64);
    field(SAMPLE_VALUE, values.clone().map(varint_len).sum::<usize>() as u64, out);
    values.for_each(|value| varint(value, out));
    out.extend_from_slice(labels);
    if sample.end_timestamp_ns != 0 {
        let timestamp = sample.end_timestamp_ns as u64;
        field(SAMPLE_LABEL, (2 + varint_len(timestamp_key) + varint_len(timestamp)) as u64, out);
        field(LABEL_KEY, timestamp_key, out);
        field(LABEL_NUM, timestamp, out);
    }
}

/// The packed location IDs of stacks, leaf first, with each node's ID encoded once.
///
/// Most nodes follow their parent in the table. Written backwards, such a line of nodes is one run of bytes, which
/// goes on in the run of an ancestor.
struct PackedStacks {
    bytes: Vec<u8>,
    /// For each node, its place in `bytes` and its run. Run 0 is that of the empty stack.
    places: Vec<[u32; 2]>,
    runs: Vec<Run>,
}

#[derive(Clone, Copy, Default)]
struct Run {
    end: u32,
    /// The place and run where the stack goes on, and how many bytes it has from there.
    next: [u32; 2],
    next_bytes: u32,
}

impl PackedStacks {
    fn new(first: &[StackNode], more: &[StackNode]) -> Self {
        let count = first.len() + more.len();
        let (mut bytes, mut places) = (Vec::with_capacity(2 * count + 8), vec![[0; 2]; count]);
        let mut ends = Vec::new();
        for (index, node) in (1..count).rev().zip(first.iter().chain(more).rev()) {
            places[index] = [bytes.len() as u32, ends.len() as u32 + 1];
            varint(node.location.0.into(), &mut bytes);
            if node.parent == StackId::EMPTY || node.parent.index() != index - 1 {
                ends.push((bytes.len() as u32, node.parent));
            }
        }
        let mut packed = Self { bytes, places, runs: vec![Run::default(); ends.len() + 1] };
        for (run, &(end, parent)) in ends.iter().enumerate().rev() {
            let (next, next_bytes) = (packed.places[parent.index()], packed.len(parent) as u32);
            packed.runs[run + 1] = Run { end, next, next_bytes };
        }
        packed
    }

    /// The length of the stack's bytes.
    fn len(&self, stack: StackId) -> usize {
        let [start, run] = self.places[stack.index()];
        let run = self.runs[run as usize];
        (run.end - start + run.next_bytes) as usize
    }

    fn copy(&self, stack: StackId, out: &mut Vec<u8>) {
        let [mut start, mut run] = self.places[stack.index()];
        while run != 0 {
            let Run { end, next, .. } = self.runs[run as usize];
            out.extend_from_slice(&self.bytes[start as usize..end as usize]);
            [start, run] = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ProfileBuilder, ValueType};

    #[test]
    fn prost_reads_back_every_sample_of_a_bushy_tree() {
        let mut builder = ProfileBuilder::new(vec![ValueType::new(("a", "count")), ValueType::new(("b", "count"))]);
        let scatter = |number: usize, below: usize| number.wrapping_mul(2_654_435_761) % 1_000_003 % below;
        let mut stacks = vec![StackId::EMPTY];
        for number in 1..5000 {
            let location = builder.frame("method", "file", scatter(number, 300) as i32);
            stacks.push(builder.stack(stacks[number - 1 - scatter(number, number.min(40))], location));
        }
        for number in 0..5000 {
            let (stack, values) = (stacks[scatter(number, stacks.len())], [number as i64, -1].into_iter().collect());
            builder.add(Sample { stack, labels: Default::default(), end_timestamp_ns: (number as i64) << 50, values });
        }
        let profile = builder.finish();
        let bytes = encode(&profile);
        let read = wire::Profile::decode(&*bytes).unwrap();

        assert!(bytes.len() > 2 * CHUNK_BYTES && read.sample.len() == profile.samples.len());
        for (read, sample) in read.sample.iter().zip(&profile.samples) {
            assert!(profile.frames(sample.stack).map(|id| u64::from(id.0)).eq(read.location_id.iter().copied()));
            assert_eq!(read.value, &*sample.values);
            assert_eq!(read.label.first().map_or(0, |label| label.num), sample.end_timestamp_ns);
        }
    }
}
