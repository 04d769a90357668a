//! A table with one value for each thread, by the thread's index. It is how a source keeps state of its own.

use std::sync::OnceLock;

/// The size of the first chunk. Each further one is twice as large as the last.
const FIRST_CHUNK: usize = 32;
const CHUNKS: usize = 12;

/// Values are reused and never freed or moved, so reading one needs no lock. A value stays as an earlier thread with
/// that index left it, until its owner resets it.
pub struct PerThread<T>([OnceLock<Box<[T]>>; CHUNKS]);

impl<T> Default for PerThread<T> {
    fn default() -> Self {
        Self([const { OnceLock::new() }; CHUNKS])
    }
}

/// The chunk that an index is in, and its place there.
#[inline]
fn locate(index: u16) -> (usize, usize) {
    let shifted = usize::from(index) + FIRST_CHUNK;
    let chunk = (shifted / FIRST_CHUNK).ilog2() as usize;
    (chunk, shifted - (FIRST_CHUNK << chunk))
}

impl<T: Default> PerThread<T> {
    /// It can allocate, so it is not for the signal handler.
    pub fn get_or_create(&self, index: u16) -> &T {
        let (chunk, place) = locate(index);
        &self.0[chunk].get_or_init(|| (0..FIRST_CHUNK << chunk).map(|_| T::default()).collect())[place]
    }

    #[inline]
    pub fn get(&self, index: u16) -> Option<&T> {
        let (chunk, place) = locate(index);
        self.0[chunk].get()?.get(place)
    }
}

#[cfg(test)]
mod tests {
    use concurrency::Counter;

    use super::*;

    #[test]
    fn every_index_has_a_value_of_its_own() {
        let table = PerThread::<Counter>::default();
        assert!(table.get(0).is_none());
        (0..=u16::MAX).for_each(|index| _ = table.get_or_create(index).add(index.into()));
        assert!((0..=u16::MAX).all(|index| table.get(index).unwrap().get() == u64::from(index)));
    }
}
