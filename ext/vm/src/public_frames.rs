//! The fallback's walker, which makes only public calls.
//!
//! Capturing allocates no Ruby object, so hooks can do it. Naming does, so it waits for a safe point, and until then
//! the caller keeps the captured frames alive.

use std::ffi::c_int;

use crate::hash::mix;
use crate::names::{self, Name};
use crate::token::{Gvl, OnThread, current_thread};
use crate::truncation::kept_ends;
use crate::{Value, object};

/// Stands for the frames left out of a deep stack.
pub const GAP: Value = 0;

/// A method or block, and its line. C methods have line 0.
pub type Frame = (Value, i32);

/// Fills both buffers, leaf first, and returns the depth.
pub fn profile_frames(
    on_thread: &impl OnThread,
    thread: Value,
    codes: &mut [Value],
    lines: &mut [c_int],
) -> Option<usize> {
    let (limit, codes, lines) = (codes.len().min(lines.len()) as c_int, codes.as_mut_ptr(), lines.as_mut_ptr());
    if thread == current_thread(on_thread) {
        // SAFETY: both buffers hold `limit` entries.
        return Some(unsafe { rb_sys::rb_profile_frames(0, limit, codes, lines) } as usize);
    }
    #[cfg(ruby_gte_3_3)]
    // SAFETY: as above, and the token keeps the other thread still.
    return Some(unsafe { rb_sys::rb_profile_thread_frames(thread, 0, limit, codes, lines) } as usize);
    #[cfg(ruby_lt_3_3)]
    None
}

/// True in a fiber that has not yet begun its block.
pub fn stack_is_empty(gvl: &Gvl) -> bool {
    profile_frames(gvl, current_thread(gvl), &mut [0], &mut [0]) == Some(0)
}

/// A thread's frames, root first, or `None` if this Ruby cannot tell. A deep stack keeps both ends.
pub fn capture(on_thread: &impl OnThread, thread: Value, max_frames: usize) -> Option<Vec<Frame>> {
    let mut room = 256;
    loop {
        let (mut codes, mut lines) = (vec![0; room], vec![0; room]);
        let depth = profile_frames(on_thread, thread, &mut codes, &mut lines)?;
        if depth == room {
            room *= 4;
            continue;
        }
        let mut frames: Vec<Frame> = codes.into_iter().zip(lines).take(depth).rev().collect();
        if depth > max_frames {
            let (root, leaf) = kept_ends(max_frames);
            frames.splice(root..depth - leaf, [(GAP, 0)]);
        }
        return Some(frames);
    }
}

/// A hash of the calling thread's frames.
pub fn fingerprint(gvl: &Gvl) -> Option<u64> {
    let frames = capture(gvl, current_thread(gvl), usize::MAX)?;
    Some(frames.into_iter().fold(1, |hash, (code, line)| mix(mix(hash, code), line as u64)))
}

pub struct Description {
    pub name: Vec<u8>,
    /// Empty for a C method.
    pub path: Vec<u8>,
    pub start_line: i32,
}

/// It may start a collection.
///
/// # Safety
///
/// `code` must come from [`capture`] and have been kept alive and in place since.
pub unsafe fn describe(gvl: &Gvl, code: Value, show_classes: bool) -> Description {
    let mut name = Name::default();
    // SAFETY: the caller vouches for `code`, and each string is copied before the next call can collect it.
    unsafe {
        let label =
            if show_classes { rb_sys::rb_profile_frame_label(code) } else { rb_sys::rb_profile_frame_base_label(code) };
        let label =
            if object::bytes(gvl, label).is_empty() { rb_sys::rb_profile_frame_method_name(code) } else { label };
        let label = object::bytes(gvl, label).to_vec();
        let (prefix, method) = label.split_at(names::nesting_of(&label).len());
        name.push(prefix);
        let owner = if show_classes { object::bytes(gvl, rb_sys::rb_profile_frame_classpath(code)) } else { &[] };
        if !owner.is_empty() && !owner.starts_with(b"#") {
            name.push(owner);
            name.push(if rb_sys::TEST(rb_sys::rb_profile_frame_singleton_method_p(code)) { b"." } else { b"#" });
        }
        name.push_label(method);
        let full_name = name.as_bytes().to_vec();
        name.clear().push_without_addresses(object::bytes(gvl, rb_sys::rb_profile_frame_path(code)));
        let first = rb_sys::rb_profile_frame_first_lineno(code);
        let start_line = if rb_sys::FIXNUM_P(first) { (first as i64 >> 1) as i32 } else { 0 };
        Description { name: full_name, path: name.as_bytes().to_vec(), start_line }
    }
}
