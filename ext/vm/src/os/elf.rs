//! The program and its libraries as the loader has mapped them, and the places where each keeps what it imports.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

const DT_PLTRELSZ: i64 = 2;
const DT_STRTAB: i64 = 5;
const DT_SYMTAB: i64 = 6;
const DT_RELA: i64 = 7;
const DT_RELASZ: i64 = 8;
const DT_JMPREL: i64 = 23;

/// The types of relocation that give a variable, an entry of the global offset table, and a lazy call their address.
const RELOCATIONS: [(u32, Use); 3] = if cfg!(target_arch = "x86_64") {
    [(1, Use::Variable), (6, Use::Table), (7, Use::Lazy)]
} else {
    [(257, Use::Variable), (1025, Use::Table), (1026, Use::Lazy)]
};

#[repr(C)]
struct Dynamic {
    tag: i64,
    value: usize,
}

#[repr(C)]
struct Relocation {
    offset: usize,
    info: u64,
    addend: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// The library may have given it another value since.
    Variable,
    Table,
    /// Until the first call, it leads to the loader through the library's own code.
    Lazy,
}

/// One word that holds the address of an imported function.
pub struct Slot {
    address: usize,
    pub usage: Use,
    /// The library has a function of that name itself.
    pub is_defined: bool,
    pub value: usize,
}

impl Slot {
    /// # Safety
    ///
    /// Its module must still be loaded.
    pub unsafe fn read_again(&self) -> Self {
        // SAFETY: the word was readable and aligned when the slot was found, and the caller keeps it mapped.
        Self { value: unsafe { AtomicUsize::from_ptr(self.address as *mut usize) }.load(Acquire), ..*self }
    }
}

pub struct Module {
    /// It is empty for the program.
    pub path: CString,
    pub base: usize,
    headers: Vec<Elf64_Phdr>,
}

fn each_module(mut visit: &mut dyn FnMut(&dl_phdr_info) -> bool) {
    unsafe extern "C" fn callback(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: both are what `each_module` and the loader pass.
        c_int::from(!unsafe { (*visit.cast::<&mut dyn FnMut(&dl_phdr_info) -> bool>())(&*info) })
    }
    // SAFETY: the closure outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) };
}

/// How many libraries have ever been loaded.
pub fn loads() -> u64 {
    let mut loads = 0;
    each_module(&mut |info| {
        loads = info.dlpi_adds;
        false
    });
    loads
}

/// Visits each module while the loader keeps it mapped. `visit` must not unwind, nor call the loader.
pub fn while_mapped(mut visit: impl FnMut(Module)) {
    each_module(&mut |info| {
        // SAFETY: the loader keeps the name and the headers while it calls us.
        let (path, headers) = unsafe {
            let path = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            (path.into(), std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).into())
        };
        visit(Module { path, base: info.dlpi_addr as usize, headers });
        true
    });
}

/// Some may still be being loaded, and any may be unloaded, unless it is [`Pinned`].
pub fn modules() -> Vec<Module> {
    let mut modules = Vec::new();
    while_mapped(|module| modules.push(module));
    modules
}

/// While it lives, the library is wholly loaded and stays so.
pub struct Pinned(*mut c_void);

impl Pinned {
    /// It waits for a load that is under way. `None` if the library has gone.
    pub fn new(path: &CStr) -> Option<Self> {
        let path = if path.is_empty() { std::ptr::null() } else { path.as_ptr() };
        // SAFETY: with these flags nothing is loaded, bound or made global.
        let handle = unsafe { libc::dlopen(path, libc::RTLD_NOLOAD | libc::RTLD_LAZY) };
        (!handle.is_null()).then(|| Self(handle))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the handle is the one that `new` opened.
        unsafe { libc::dlclose(self.0) };
    }
}

impl Module {
    pub fn segments(&self, kind: u32, flags: u32) -> impl Iterator<Item = Range<usize>> {
        let chosen = self.headers.iter().filter(move |header| header.p_type == kind && header.p_flags & flags == flags);
        chosen
            .map(|header| (self.base + header.p_vaddr as usize, header.p_memsz as usize))
            .map(|(at, size)| at..at + size)
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segments(libc::PT_LOAD, 0).any(|segment| segment.contains(&address))
    }

    /// True for the one that has the VM.
    pub fn is_ruby(&self) -> bool {
        self.contains(rb_sys::ruby_xmalloc as *const () as usize)
    }

    /// True if the slot still leads to the loader, which has yet to look its function up.
    pub fn is_unbound(&self, slot: &Slot) -> bool {
        slot.usage == Use::Lazy && self.contains(slot.value)
    }

    /// The slots of the functions for which `find` has something.
    ///
    /// # Safety
    ///
    /// The module must be wholly loaded, and stay so while the slots are used.
    pub unsafe fn slots<T>(&self, find: impl Fn(&[u8]) -> Option<T>) -> Vec<(T, Slot)> {
        let Some(dynamic) = self.segments(libc::PT_DYNAMIC, 0).next() else { return Vec::new() };
        // SAFETY: the loader has read the same tables, and the caller keeps them mapped.
        unsafe {
            let entries =
                std::slice::from_raw_parts(dynamic.start as *const Dynamic, dynamic.len() / size_of::<Dynamic>());
            let value = |tag| entries.iter().take_while(|entry| entry.tag != 0).find(|entry| entry.tag == tag);
            // glibc adds the base to these in place, and musl does not.
            let address =
                |tag| value(tag).map(|entry| entry.value + if self.contains(entry.value) { 0 } else { self.base });
            let (Some(symbols), Some(names)) = (address(DT_SYMTAB), address(DT_STRTAB)) else { return Vec::new() };
            let table = |(start, size)| {
                let (start, size) = (address(start)? as *const Relocation, value(size)?.value);
                Some(std::slice::from_raw_parts(start, size / size_of::<Relocation>()))
            };
            let relocations = [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().filter_map(table).flatten();
            let slot = |relocation: &Relocation| {
                let &(_, usage) = RELOCATIONS.iter().find(|(kind, _)| *kind == relocation.info as u32)?;
                let symbol = &*(symbols as *const Elf64_Sym).add((relocation.info >> 32) as usize);
                let found = find(CStr::from_ptr((names + symbol.st_name as usize) as *const _).to_bytes())?;
                let address = self.base + relocation.offset;
                let is_data = self.segments(libc::PT_LOAD, libc::PF_W).any(|segment| segment.contains(&address));
                (is_data && relocation.addend == 0 && address.is_multiple_of(8)).then(|| {
                    let value = AtomicUsize::from_ptr(address as *mut usize).load(Acquire);
                    (found, Slot { address, usage, is_defined: symbol.st_shndx != 0, value })
                })
            };
            relocations.filter_map(slot).collect()
        }
    }

    /// Gives a slot a new value, unless somebody else has since it was read. False if the system refuses.
    ///
    /// # Safety
    ///
    /// The slot must be this module's, the value must be a function that does what the old one did, and nobody else
    /// may be changing the protection of the page.
    pub unsafe fn write(&self, slot: &Slot, value: usize) -> bool {
        // SAFETY: the caller vouches for the slot, and the page gets back the protection that the loader gave it.
        unsafe {
            let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let page = slot.address / size * size;
            let protect = |access| libc::mprotect(page as *mut c_void, size, access) == 0;
            let mut sealed = self.segments(libc::PT_GNU_RELRO, 0);
            let is_sealed = sealed.any(|part| (part.start / size * size..part.end / size * size).contains(&page));
            if is_sealed && !protect(libc::PROT_READ | libc::PROT_WRITE) {
                return false;
            }
            let _ =
                AtomicUsize::from_ptr(slot.address as *mut usize).compare_exchange(slot.value, value, Release, Acquire);
            !is_sealed || protect(libc::PROT_READ)
        }
    }
}
