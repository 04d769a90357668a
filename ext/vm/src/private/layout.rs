//! Where the VM keeps what the walker reads, in bytes, on 64-bit Linux. `spec/soak/layout_oracle` holds this to bindings
//! that were generated from Ruby's headers, and the self-check holds it to the running VM.

use crate::Version;

/// In the object of a Thread, a Fiber, a Ractor or a Mutex.
pub const OBJECT_DATA: usize = 32;

pub const THREAD_SELF: usize = 16;
pub const THREAD_RACTOR: usize = 24;
pub const THREAD_VM: usize = 32;

pub const RACTOR_SELF: usize = 0;
pub const RACTOR_NUMBER: usize = 8;

pub const FIBER_SELF: usize = 16;

pub const CONTEXT_STACK: usize = 0;
pub const CONTEXT_STACK_WORDS: usize = 8;
pub const CONTEXT_FRAME: usize = 16;
pub const CONTEXT_INTERRUPT_MASK: usize = 36;
pub const CONTEXT_FIBER: usize = 40;
pub const CONTEXT_THREAD: usize = 48;

pub const FRAME_PC: usize = 0;
pub const FRAME_ISEQ: usize = 16;
pub const FRAME_SELF: usize = 24;
pub const FRAME_EP: usize = 32;
/// From 3.3.
pub const FRAME_JIT_RETURN: usize = 48;

pub const ISEQ_BODY: usize = 16;
pub const BODY_SIZE: usize = 4;
pub const BODY_CODE: usize = 8;

pub const SVAR_ENTRY: usize = 8;
pub const ENTRY_DEFINED_CLASS: usize = 8;
pub const ENTRY_DEFINITION: usize = 16;
pub const ENTRY_CALLED_ID: usize = 24;
pub const ENTRY_OWNER: usize = 32;
pub const DEFINITION_C_FUNCTION: usize = 8;
pub const DEFINITION_ORIGINAL_ID: usize = 32;

pub const OBJECT_CLASS: usize = 8;
pub const FILE_IO: usize = 16;
pub const IO_DESCRIPTOR: usize = 16;

/// It is 48 with glibc on aarch64, and 40 elsewhere. Nothing else here depends on the processor or the C library.
pub const MUTEX_BYTES: usize = size_of::<libc::pthread_mutex_t>();

/// What differs between versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub thread_context: usize,
    /// On 3.1 the GVL's mutex follows it.
    pub ractor_gvl_owner: usize,
    pub frame_size: usize,
}

impl Layout {
    pub const fn of(version: Version) -> Option<Self> {
        Self::with_mutexes_of(MUTEX_BYTES, version)
    }

    pub const fn with_mutexes_of(mutex: usize, version: Version) -> Option<Self> {
        let (thread_context, ractor_gvl_owner, frame_size) = match version {
            Version(3, 1, _) => (40, 296 + mutex, 64),
            Version(3, 2, _) => (48, 296 + mutex, 64),
            Version(3, 3 | 4, _) => (48, 248 + 2 * mutex, 56),
            Version(4, 0, _) => (48, 176 + 2 * mutex, 56),
            _ => return None,
        };
        Some(Self { thread_context, ractor_gvl_owner, frame_size })
    }
}
