//! The encoded profiles that one destination has yet to take.

use std::collections::VecDeque;

use crate::destinations::Part;

pub const MAX_PROFILES: usize = 32;
pub const MAX_BYTES: usize = 16 << 20;

/// After this many failures a profile lets younger ones go first, in case the fault is in the profile.
const PATIENCE: u32 = 8;

/// One profile, encoded for one destination.
pub struct Parcel {
    pub seq: u64,
    /// Those not yet delivered, so that a retry repeats none.
    pub parts: VecDeque<Part>,
    /// The size of the parts that the destination has taken.
    pub delivered_bytes: usize,
    /// Why a part was dropped, if one was.
    pub refusal: Option<String>,
    pub failures: u32,
    /// The destination has taken a younger profile since this one ran out of patience.
    pub overtaken: bool,
}

impl Parcel {
    pub fn new(seq: u64, parts: Vec<Part>) -> Self {
        Self { seq, parts: parts.into(), delivered_bytes: 0, refusal: None, failures: 0, overtaken: false }
    }

    pub fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.body.len()).sum()
    }
}

/// Oldest first.
#[derive(Default)]
pub struct Backlog(VecDeque<Parcel>);

impl Backlog {
    /// Returns the numbers of the oldest profiles, if they had to go to make room. The newest always stays.
    pub fn add(&mut self, parcel: Parcel) -> Vec<u64> {
        self.0.insert(self.0.partition_point(|other| other.seq < parcel.seq), parcel);
        let mut evicted = Vec::new();
        while self.0.len() > MAX_PROFILES || (self.0.len() > 1 && self.bytes() > MAX_BYTES) {
            evicted.extend(self.0.pop_front().map(|parcel| parcel.seq));
        }
        evicted
    }

    pub fn take_next(&mut self) -> Option<Parcel> {
        let (index, _) = self.0.iter().enumerate().min_by_key(|(_, parcel)| parcel.failures / PATIENCE)?;
        self.0.remove(index)
    }

    pub fn note_delivery(&mut self, seq: u64) {
        for parcel in &mut self.0 {
            parcel.overtaken |= parcel.seq < seq && parcel.failures >= PATIENCE;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(Parcel::bytes).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parcel(seq: u64, bytes: usize) -> Parcel {
        Parcel::new(seq, vec![Part::new("", vec![0; bytes])])
    }

    #[test]
    fn evicts_the_oldest_past_the_count() {
        let mut backlog = Backlog::default();
        let evicted: Vec<_> = (0..MAX_PROFILES as u64 + 2).flat_map(|seq| backlog.add(parcel(seq, 1))).collect();
        assert_eq!(evicted, [0, 1]);
    }

    #[test]
    fn evicts_the_oldest_past_the_size_but_never_the_only_one() {
        let mut backlog = Backlog::default();
        assert!(backlog.add(parcel(0, MAX_BYTES + 1)).is_empty());
        assert_eq!(backlog.add(parcel(1, MAX_BYTES / 2)), [0]);
        assert!(backlog.add(parcel(2, MAX_BYTES / 2)).is_empty());
        assert_eq!(backlog.add(parcel(3, 1)), [1]);
    }

    #[test]
    fn a_profile_that_keeps_failing_is_overtaken() {
        let mut backlog = Backlog::default();
        backlog.add(parcel(0, 1));
        backlog.add(parcel(1, 1));
        for _ in 0..PATIENCE {
            let mut oldest = backlog.take_next().unwrap();
            assert_eq!(oldest.seq, 0);
            oldest.failures += 1;
            backlog.add(oldest);
        }
        assert_eq!(backlog.take_next().unwrap().seq, 1);
        backlog.note_delivery(1);
        assert!(backlog.take_next().unwrap().overtaken);
    }
}
