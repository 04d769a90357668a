//! The ordering that x86 gives for nothing, and that other processors must be asked for.

use crate::model_checked::atomic::Ordering::SeqCst;
use crate::model_checked::atomic::fence;

/// A full fence, for a thread that has just taken a lock or changed an atomic in place. On x86 that was one already. On
/// aarch64 a later load can still pass the stores before it.
#[inline]
pub fn fence_after_exchange() {
    if cfg!(all(any(target_arch = "x86", target_arch = "x86_64"), not(loom))) {
        std::sync::atomic::compiler_fence(SeqCst);
    } else {
        fence(SeqCst);
    }
}
