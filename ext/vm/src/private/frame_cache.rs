//! Remembers the ID that a frame resolved to, for as long as its addresses can only mean that frame.

use super::frames::RawFrame;
use crate::gc_root::Epoch;

const SETS: usize = 1 << 13;

/// An ID, and whether only a major collection can free the code that it stands for.
#[derive(Clone, Copy)]
pub struct Cached {
    pub id: u32,
    pub old: bool,
}

/// Code, pc, method entry, and the ID with its stamp. Zeroes match no frame.
type Entry = [usize; 4];

/// Two entries for each hash, the newer first.
pub struct FrameCache(Vec<[Entry; 2]>);

#[inline(always)]
fn stamp(epoch: Epoch, old: bool) -> u32 {
    if old { epoch.major << 1 | 1 } else { epoch.any << 1 }
}

#[inline(always)]
fn read(entry: &Entry, epoch: Epoch) -> Option<Cached> {
    let stamped = (entry[3] as u64 >> 32) as u32;
    let old = stamped & 1 == 1;
    (stamped == stamp(epoch, old)).then_some(Cached { id: entry[3] as u32, old })
}

impl FrameCache {
    pub fn new() -> Self {
        Self(vec![[[0; 4]; 2]; SETS])
    }

    #[inline]
    fn set(&mut self, key: RawFrame) -> &mut [Entry; 2] {
        let mixed = (key.iseq.rotate_left(17) ^ key.pc ^ key.entry.rotate_left(31)) as u64;
        &mut self.0[(mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SETS.ilog2())) as usize]
    }

    #[inline(always)]
    pub fn get(&mut self, key: RawFrame, epoch: Epoch) -> Option<Cached> {
        let matches = |entry: &&Entry| (entry[0] ^ key.iseq) | (entry[1] ^ key.pc) | (entry[2] ^ key.entry) == 0;
        self.set(key).iter().filter(matches).find_map(|entry| read(entry, epoch))
    }

    pub fn put(&mut self, key: RawFrame, epoch: Epoch, cached: Cached) {
        let set = self.set(key);
        if read(&set[0], epoch).is_some() {
            set[1] = set[0];
        }
        set[0] =
            [key.iseq, key.pc, key.entry, (u64::from(stamp(epoch, cached.old)) << 32 | u64::from(cached.id)) as usize];
    }
}
