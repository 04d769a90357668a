//! Copies the unwind tables of a loaded library, so that a signal handler can read them even if it is then unloaded.

use std::ops::Range;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use gimli::{
    BaseAddresses, EhFrame, EhFrameHdr, EndianSlice, FrameDescriptionEntry, LittleEndian, Pointer, UnwindSection,
};

use super::stack::Library;
use crate::os::elf::Module;

/// A library with larger tables is left out.
const MAX_TABLE_BYTES: usize = 32 << 20;
const BUILD_ID_NOTE: u32 = 3;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Clone)]
pub struct Unwindable {
    pub library: &'static Library,
    pub code: Range<usize>,
    /// `.eh_frame_hdr` and `.eh_frame`, each with its address in the library's file.
    pub index: (u64, Arc<[u8]>),
    pub rules: (u64, Arc<[u8]>),
}

impl Unwindable {
    /// # Safety
    ///
    /// The module must stay mapped during the call.
    pub unsafe fn copy(module: &Module) -> Option<Self> {
        // SAFETY: the caller keeps the module mapped, and each range is cut to a segment that can be read.
        let bytes = |range: Range<usize>| unsafe {
            let segment = module.segments(libc::PT_LOAD, libc::PF_R).find(|segment| segment.contains(&range.start))?;
            Some(std::slice::from_raw_parts(range.start as *const u8, range.end.min(segment.end) - range.start))
        };
        let header = module.segments(libc::PT_GNU_EH_FRAME, 0).next()?;
        let (index_at, index) = ((header.start - module.base) as u64, bytes(header)?);
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_at);
        let parsed = EhFrameHdr::new(index, LittleEndian).parse(&bases, 8).ok()?;
        let Pointer::Direct(rules_at) = parsed.eh_frame_ptr() else { return None };
        // No header has the length of the rules, but they end with their segment at the latest.
        let rules = bytes(module.base + rules_at as usize..usize::MAX).filter(|all| all.len() <= MAX_TABLE_BYTES)?;

        let build_id = module.segments(libc::PT_NOTE, 0).filter_map(bytes).find_map(build_id).unwrap_or_default();
        let path = match module.path.as_bytes() {
            [] => std::env::current_exe().ok()?.into_os_string().into_vec(),
            path => path.into(),
        };
        let build_id = build_id.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
        let code = module.segments(libc::PT_LOAD, libc::PF_X).reduce(|first, next| first.start..next.end)?;
        let library = Library { path: path.into(), build_id, is_ruby: module.is_ruby(), base: module.base };
        let library = Box::leak(Box::new(library));
        Some(Self { library, code, index: (index_at, index.into()), rules: (rules_at, rules.into()) })
    }

    /// The address in the file at which the function begins that has this address in memory. It needs no symbols, and
    /// allocates nothing.
    pub fn function_at(&self, address: usize) -> Option<u32> {
        self.entry((address - self.library.base) as u64)?.initial_address().try_into().ok()
    }

    pub fn tables(&self) -> (EhFrame<Bytes<'_>>, BaseAddresses) {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.index.0).set_eh_frame(self.rules.0);
        (EhFrame::new(&self.rules.1, LittleEndian), bases)
    }

    /// The rules of the function that has this address in the file.
    pub fn entry(&self, in_file: u64) -> Option<FrameDescriptionEntry<Bytes<'_>>> {
        let (rules, bases) = self.tables();
        let index = EhFrameHdr::new(&self.index.1, LittleEndian).parse(&bases, 8).ok()?;
        index.table()?.fde_for_address(&rules, &bases, in_file, EhFrame::cie_from_offset).ok()
    }
}

fn build_id(mut notes: &[u8]) -> Option<&[u8]> {
    loop {
        let (header, rest) = notes.split_first_chunk::<12>()?;
        let [name, body, kind] = [0, 4, 8].map(|at| u32::from_ne_bytes([0, 1, 2, 3].map(|byte| header[at + byte])));
        let (name, rest) = rest.split_at_checked((name as usize).next_multiple_of(4))?;
        if kind == BUILD_ID_NOTE && name == b"GNU\0" {
            return rest.get(..body as usize);
        }
        notes = rest.get((body as usize).next_multiple_of(4)..)?;
    }
}
