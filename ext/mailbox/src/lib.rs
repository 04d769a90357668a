//! Memory in which forked children leave short messages for their parent.
//!
//! It needs no descriptor and no file, so it outlasts a child that closes everything or changes its user. Nobody
//! waits for anybody: a child that is killed as it writes costs one slot. Only pages that have been used take memory.

use std::io;
use std::os::unix::process::parent_id;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU32};

pub const SLOTS: usize = 128;
pub const MAX_MESSAGE: usize = 64 << 10;

/// The states of a slot. Any other is the length of the message in it.
const FREE: u32 = 0;
const BEING_WRITTEN: u32 = u32::MAX - 1;
const CLOSED: u32 = u32::MAX;

#[repr(C)]
struct Shared {
    states: [AtomicU32; SLOTS],
    slots: [[AtomicU8; MAX_MESSAGE]; SLOTS],
}

/// A child has a copy of its parent's, which leads to the same memory.
pub struct Mailbox {
    shared: NonNull<Shared>,
    owner: u32,
}

// SAFETY: the memory holds only atomics, and belongs to no thread.
unsafe impl Send for Mailbox {}
// SAFETY: as above.
unsafe impl Sync for Mailbox {}

impl Mailbox {
    pub fn open() -> io::Result<Self> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANON);
        // SAFETY: the system chooses the address, so nothing is replaced.
        let address = unsafe { libc::mmap(std::ptr::null_mut(), size_of::<Shared>(), access, flags, -1, 0) };
        let shared = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED);
        Ok(Self { shared: shared.ok_or_else(io::Error::last_os_error)?, owner: std::process::id() })
    }

    /// Whether its owner is this process's parent, and still lives.
    pub fn is_parents(&self) -> bool {
        self.owner == parent_id()
    }

    /// False if the message is empty or too long, or the mailbox is full or closed. Then the owner will not get it.
    pub fn post(&self, message: &[u8]) -> bool {
        let claim = |state: &AtomicU32| state.compare_exchange(FREE, BEING_WRITTEN, Acquire, Relaxed).is_ok();
        let fits = (1..=MAX_MESSAGE).contains(&message.len());
        self.slots().find(|(state, _)| fits && claim(state)).is_some_and(|(state, slot)| {
            slot.iter().zip(message).for_each(|(cell, byte)| cell.store(*byte, Relaxed));
            state.compare_exchange(BEING_WRITTEN, message.len() as u32, Release, Relaxed).is_ok()
        })
    }

    /// Takes out the messages that wait. Only one thread of the owner may call this and [`Self::close`].
    pub fn collect(&self) -> impl Iterator<Item = Vec<u8>> {
        self.slots().filter_map(|(state, slot)| read(state.load(Acquire), slot).inspect(|_| state.store(FREE, Release)))
    }

    /// Takes out the last messages, and refuses all later ones.
    pub fn close(&self) -> Vec<Vec<u8>> {
        self.slots().filter_map(|(state, slot)| read(state.swap(CLOSED, AcqRel), slot)).collect()
    }

    fn slots(&self) -> impl Iterator<Item = (&AtomicU32, &[AtomicU8; MAX_MESSAGE])> {
        // SAFETY: it stays mapped until `drop`, and any bytes are valid atomics.
        let shared = unsafe { self.shared.as_ref() };
        shared.states.iter().zip(&shared.slots)
    }
}

fn read(state: u32, slot: &[AtomicU8]) -> Option<Vec<u8>> {
    let message = slot.get(..state as usize).filter(|_| state != FREE)?;
    Some(message.iter().map(|cell| cell.load(Relaxed)).collect())
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `open` made, and nothing borrows it any more.
        unsafe { libc::munmap(self.shared.as_ptr().cast(), size_of::<Shared>()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_refuses_what_does_not_fit_until_there_is_room() {
        let mailbox = Mailbox::open().unwrap();
        assert!(!mailbox.post(&[]) && !mailbox.post(&[7; MAX_MESSAGE + 1]));
        assert_eq!((0..=SLOTS).filter(|_| mailbox.post(&[7; MAX_MESSAGE])).count(), SLOTS);
        assert_eq!(mailbox.collect().filter(|message| *message == [7; MAX_MESSAGE]).count(), SLOTS);
        assert!(mailbox.post(b"again"));
        assert_eq!(mailbox.close(), [b"again"]);
        assert!(!mailbox.post(b"late") && mailbox.collect().next().is_none());
    }

    #[test]
    fn the_owner_gets_whole_and_once_exactly_what_was_accepted() {
        let mailbox = &Mailbox::open().unwrap();
        let message = |number: u32| number.to_le_bytes().repeat(1 + number as usize % 500);
        let (mut sent, mut received) = std::thread::scope(|threads| {
            let post = |first: u32| (first..first + 20_000).map(message).filter(|it| mailbox.post(it)).collect();
            let senders = [0, 20_000, 40_000].map(|first| threads.spawn(move || -> Vec<_> { post(first) }));
            let mut received = Vec::new();
            while !senders.iter().any(|sender| sender.is_finished()) {
                received.extend(mailbox.collect());
            }
            received.extend(mailbox.close());
            (senders.map(|sender| sender.join().unwrap()).concat(), received)
        });
        sent.sort();
        received.sort();
        assert!(sent.len() >= SLOTS && sent == received);
    }
}
