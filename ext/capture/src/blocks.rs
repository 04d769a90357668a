//! The sampled blocks of `malloc` that have not been freed.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use concurrency::{Atomic, Lock};
use foldhash::HashMap;

const FILTER_SIZE: usize = 1 << 18;
const FIRST_PURGE: usize = 4096;

/// One block, which stays the same as `realloc` moves it. Sources refer to it weakly, and so see when it is freed.
pub struct Block {
    address: Atomic<usize>,
    size: Atomic<u64>,
    /// The product of the factors by which it has shrunk.
    remainder: Atomic<f64>,
}

impl Block {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { address: Atomic::new(0), size: Atomic::new(0), remainder: Atomic::new(1.0) })
    }

    pub fn address(&self) -> usize {
        self.address.get()
    }

    pub fn size(&self) -> u64 {
        self.size.get()
    }

    pub(crate) fn remainder(&self) -> f64 {
        self.remainder.get()
    }
}

#[derive(Default)]
struct Table {
    by_address: HashMap<usize, Arc<Block>>,
    purged_at: usize,
    /// How many blocks have each hash. A full count stays full.
    counts: Vec<u8>,
}

/// Any thread may use it. Nothing that a hook could see is called under its lock.
#[derive(Default)]
pub struct Blocks {
    /// Whether any block has each hash, so that nearly every `free` is done after one read. As bits, it displaces little
    /// of the application's from the caches.
    filter: OnceLock<Box<[AtomicU64]>>,
    table: Lock<Table>,
}

/// Neighbours share a cache line, as they tend to be freed together.
#[inline]
fn hash(address: usize) -> usize {
    ((address >> 4) ^ (address >> (4 + FILTER_SIZE.ilog2()))) % FILTER_SIZE
}

/// It is not built on the stack, which may be nearly full.
fn empty_filter() -> Box<[AtomicU64]> {
    (0..FILTER_SIZE / 64).map(|_| AtomicU64::new(0)).collect()
}

impl Blocks {
    fn recount(&self, counts: &mut Vec<u8>, address: usize, change: i8) {
        let (filter, at) = (self.filter.get_or_init(empty_filter), hash(address));
        counts.resize(FILTER_SIZE, 0);
        counts[at] = if counts[at] == u8::MAX { u8::MAX } else { counts[at].saturating_add_signed(change) };
        let others = filter[at / 64].load(Relaxed) & !(1 << (at % 64));
        filter[at / 64].store(others | u64::from(counts[at] > 0) << (at % 64), Relaxed);
    }

    #[inline]
    pub fn may_have(&self, address: usize) -> bool {
        let at = hash(address);
        self.filter.get().is_some_and(|filter| filter[at / 64].load(Relaxed) >> (at % 64) & 1 == 1)
    }

    pub fn find(&self, address: usize) -> Option<Arc<Block>> {
        self.may_have(address).then(|| self.table.lock_briefly()?.by_address.get(&address).cloned())?
    }

    /// The block counts as freed once the result is dropped, unless it is put back.
    pub fn take(&self, address: usize) -> Option<Arc<Block>> {
        let mut table = self.may_have(address).then(|| self.table.lock_briefly())??;
        table.by_address.remove(&address).inspect(|_| self.recount(&mut table.counts, address, -1))
    }

    /// `size` is absent if it is as it was.
    pub fn put(&self, block: Arc<Block>, address: usize, size: Option<u64>) {
        block.address.set(address);
        if let Some((size, before)) =
            size.map(|size| (size, block.size.replace(size))).filter(|(size, before)| size < before)
        {
            block.remainder.set(block.remainder() * size as f64 / before as f64);
        }
        let Some(mut table) = self.table.lock_briefly() else { return };
        if table.by_address.len() >= FIRST_PURGE.max(2 * table.purged_at) {
            self.keep_only(&mut table, |block| Arc::strong_count(block) + Arc::weak_count(block) > 1);
        }
        if table.by_address.insert(address, block).is_none() {
            self.recount(&mut table.counts, address, 1);
        }
    }

    fn keep_only(&self, table: &mut Table, is_kept: impl Fn(&Arc<Block>) -> bool) {
        let gone = table.by_address.extract_if(|_, block| !is_kept(block));
        gone.for_each(|(address, _)| self.recount(&mut table.counts, address, -1));
        table.purged_at = table.by_address.len();
    }

    pub fn clear(&self) {
        let mut table = self.table.lock();
        self.keep_only(&mut table, |_| false);
        table.by_address.shrink_to_fit();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_the_same_blocks_as_a_map_and_forgets_those_that_nobody_refers_to() {
        let (blocks, mut random, mut map) = (Blocks::default(), accounting::Random::seeded(5), HashMap::default());
        for _ in 0..200_000 {
            let address = 16 * random.below(2_000) as usize + ((random.below(4) as usize) << 40);
            assert_eq!(blocks.take(address).is_some(), map.remove(&address).is_some());
            if random.chance(0.7) {
                let block = Block::new();
                map.insert(address, Arc::downgrade(&block));
                blocks.put(block, address, Some(1));
            }
        }
        assert!(map.iter().all(|(&address, block)| block.upgrade().is_some_and(|block| block.address() == address)));

        (1..100_000).for_each(|place| blocks.put(Block::new(), (1 << 44) + 16 * place, Some(1)));
        assert!(blocks.table.lock().by_address.len() < 3 * map.len());
        blocks.clear();
        assert!(map.keys().all(|&address| !blocks.may_have(address)));
    }
}
