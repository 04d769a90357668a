//! Two ways to read the VM's memory: directly, and through the kernel so that a wrong address cannot crash.

use std::cell::RefCell;
use std::io::{PipeReader, PipeWriter, Read};
use std::ops::Range;
use std::os::fd::AsRawFd;

use foldhash::HashMap;

pub trait Memory {
    /// # Safety
    ///
    /// For [`Direct`], the address must be readable and aligned.
    unsafe fn word(&self, address: usize) -> Option<usize>;

    /// # Safety
    ///
    /// As for [`Self::word`], on the word that holds the address.
    #[inline(always)]
    unsafe fn half_word(&self, address: usize) -> Option<u32> {
        // SAFETY: the caller vouches for the address.
        Some((unsafe { self.word(address & !7) }? >> (8 * (address & 4))) as u32)
    }
}

pub struct Direct;

impl Memory for Direct {
    #[inline(always)]
    unsafe fn word(&self, address: usize) -> Option<usize> {
        // SAFETY: the caller vouches for the address.
        Some(unsafe { *(address as *const usize) })
    }
}

/// Copies through a pipe, since `write` answers a bad address with an error.
pub struct Checked(PipeReader, PipeWriter);

impl Checked {
    pub fn open() -> Option<Self> {
        std::io::pipe().ok().map(|(reader, writer)| Self(reader, writer))
    }

    pub fn read(&self, address: usize) -> Option<usize> {
        self.bytes(address).map(usize::from_ne_bytes)
    }

    /// The address must be a multiple of their count, which keeps them to one page.
    fn bytes<const COUNT: usize>(&self, address: usize) -> Option<[u8; COUNT]> {
        let mut bytes = [0; COUNT];
        if !address.is_multiple_of(bytes.len()) {
            return None;
        }
        // SAFETY: the kernel checks the address.
        let written = unsafe { libc::write(self.1.as_raw_fd(), address as *const _, bytes.len()) };
        (written == bytes.len() as isize && (&self.0).read_exact(&mut bytes).is_ok()).then_some(bytes)
    }
}

impl Memory for Checked {
    unsafe fn word(&self, address: usize) -> Option<usize> {
        self.read(address)
    }
}

const BLOCK: usize = 1024;

/// Like [`Checked`], but it reads whole blocks and remembers them.
pub struct Buffered(Checked, RefCell<HashMap<usize, Option<Box<[u8; BLOCK]>>>>);

impl Buffered {
    pub fn open() -> Option<Self> {
        Checked::open().map(|memory| Self(memory, RefCell::default()))
    }
}

impl Memory for Buffered {
    unsafe fn word(&self, address: usize) -> Option<usize> {
        let (mut blocks, offset) = (self.1.borrow_mut(), address % BLOCK);
        let block = blocks.entry(address - offset).or_insert_with(|| self.0.bytes(address - offset).map(Box::new));
        block.as_ref()?[offset..].first_chunk().copied().map(usize::from_ne_bytes)
    }
}

/// The addresses among which Ruby's own global variables are, `step` bytes apart.
pub fn ruby_globals(step: usize) -> impl Iterator<Item = usize> {
    writable_segments().into_iter().flat_map(move |segment| segment.step_by(step))
}

/// Those of the program or library that holds the VM. Linkers make one or two, and `patchelf` adds more.
#[cfg(known_machine)]
fn writable_segments() -> Vec<Range<usize>> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the loader passes a valid description with `dlpi_phnum` headers.
        let (base, headers) = unsafe {
            ((*info).dlpi_addr as usize, std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into()))
        };
        let span = |header: &libc::Elf64_Phdr| {
            let start = base + header.p_vaddr as usize;
            start.next_multiple_of(8)..(start + header.p_memsz as usize) & !7
        };
        let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
        if !loaded.clone().any(|header| span(header).contains(&(rb_sys::rb_during_gc as *const () as usize))) {
            return 0;
        }
        // SAFETY: `found` is the vector below.
        let found = unsafe { &mut *found.cast::<Vec<Range<usize>>>() };
        found.extend(loaded.filter(|header| header.p_flags & libc::PF_W != 0).map(span));
        1
    }

    let mut found = Vec::new();
    // SAFETY: `visit` writes only `found`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

#[cfg(not(known_machine))]
fn writable_segments() -> Vec<Range<usize>> {
    Vec::new()
}
