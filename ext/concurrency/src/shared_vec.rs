//! A growing array of which other threads can keep a view, at no cost, while its owner goes on adding to it.
//!
//! A view covers the entries that there were when it was taken. The owner only writes beyond those, unless no view
//! exists. When the array must move or be rewritten while one does, the owner gets a copy and the view keeps the
//! original.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::Arc;

/// The allocation of a `Vec`. Its length is kept by whoever refers to it.
struct Buffer<T> {
    start: *mut T,
    capacity: usize,
}

// SAFETY: a buffer owns its entries, and `SharedVec` never writes one that a view can read.
unsafe impl<T: Send + Sync> Send for Buffer<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Buffer<T> {}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // SAFETY: the parts are those of a `Vec`, whose entries are `Copy` and so need no drop.
        drop(unsafe { Vec::from_raw_parts(self.start, 0, self.capacity) });
    }
}

impl<T> Buffer<T> {
    fn of(entries: Vec<T>) -> Self {
        let mut entries = ManuallyDrop::new(entries);
        Self { start: entries.as_mut_ptr(), capacity: entries.capacity() }
    }
}

/// The entries of a [`SharedVec`] as they were at one moment.
pub struct View<T> {
    buffer: Arc<Buffer<T>>,
    len: usize,
}

impl<T> View<T> {
    #[inline]
    pub(crate) fn raw(&self) -> *const [T] {
        std::ptr::slice_from_raw_parts(self.buffer.start, self.len)
    }
}

impl<T> Deref for View<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` entries are initialized, and none is written while this borrow or another view lasts.
        unsafe { std::slice::from_raw_parts(self.buffer.start, self.len) }
    }
}

/// Only `reserve` and `make_mut` allocate, so a signal handler may use the other methods.
pub struct SharedVec<T>(View<T>);

impl<T> Deref for SharedVec<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Copy> From<Vec<T>> for SharedVec<T> {
    fn from(entries: Vec<T>) -> Self {
        Self(View { len: entries.len(), buffer: Arc::new(Buffer::of(entries)) })
    }
}

impl<T: Copy> SharedVec<T> {
    pub fn view(&self) -> View<T> {
        View { buffer: self.0.buffer.clone(), len: self.0.len }
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.0.buffer.capacity
    }

    /// How many more entries fit.
    #[inline]
    pub fn room(&self) -> usize {
        self.capacity() - self.0.len
    }

    /// # Panics
    ///
    /// If there is no room for the entries.
    #[inline]
    pub fn append(&mut self, entries: &[T]) {
        assert!(entries.len() <= self.room());
        // SAFETY: the entries fit the buffer, and no view reaches beyond our length, which shrinks only without views.
        unsafe { self.0.buffer.start.add(self.0.len).copy_from_nonoverlapping(entries.as_ptr(), entries.len()) };
        self.0.len += entries.len();
    }

    pub(crate) fn has_views(&mut self) -> bool {
        Arc::get_mut(&mut self.0.buffer).is_none()
    }

    /// # Safety
    ///
    /// No view may read that entry meanwhile, or be used as a slice.
    #[inline]
    pub(crate) unsafe fn overwrite(&mut self, at: usize, entry: T) {
        assert!(at < self.0.len);
        // SAFETY: the entry is in the buffer, and the caller vouches that nobody reads it.
        unsafe { self.0.buffer.start.add(at).write(entry) };
    }

    /// Makes room for that many more entries.
    pub fn reserve(&mut self, more: usize) {
        if self.room() < more {
            self.make_mut(|entries| entries.reserve(more));
        }
    }

    /// Changes the entries in any way. They are copied first if a view exists.
    pub fn make_mut(&mut self, change: impl FnOnce(&mut Vec<T>)) {
        let View { buffer, len } = std::mem::replace(self, Vec::new().into()).0;
        let mut entries = match Arc::try_unwrap(buffer).map(ManuallyDrop::new) {
            // SAFETY: the parts are those of a `Vec`, and the buffer that had them is not dropped.
            Ok(buffer) => unsafe { Vec::from_raw_parts(buffer.start, len, buffer.capacity) },
            Err(buffer) => {
                let mut copy = Vec::with_capacity(buffer.capacity);
                copy.extend_from_slice(&View { buffer, len });
                copy
            }
        };
        change(&mut entries);
        *self = entries.into();
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn views_keep_what_they_saw_through_random_changes() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut shared, mut model) = (SharedVec::from(vec![0]), vec![0]);
        let mut views: Vec<(View<u32>, Vec<u32>)> = Vec::new();
        for step in 0..5_000 {
            let place = random.usize(..model.len());
            match random.u8(..8) {
                0 => views.push((shared.view(), model.clone())),
                1 => views.retain(|_| random.u8(..4) == 0),
                2 => {
                    shared.make_mut(|entries| entries[place] = step);
                    model[place] = step;
                }
                3 if step % 10 == 0 => {
                    shared.make_mut(|entries| entries.truncate(place + 1));
                    model.truncate(place + 1);
                }
                _ => {
                    shared.reserve(2);
                    shared.append(&[u32::MAX - step; 2]);
                    model.extend([u32::MAX - step; 2]);
                }
            }
            assert_eq!(*shared, model);
            assert!(views.iter().all(|(view, seen)| **view == **seen));
        }
    }

    #[test]
    fn a_view_copies_nothing() {
        let mut shared = SharedVec::from(vec![1, 2]);
        let view = shared.view();
        assert_eq!(view.as_ptr(), shared.as_ptr());
        assert!(shared.has_views());
        drop(view);
        assert!(!shared.has_views());
    }
}
