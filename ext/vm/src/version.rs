//! The running Ruby's version, and what each release can be trusted with.

use std::ffi::CStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32, pub u32);

impl Version {
    pub fn running() -> Self {
        // SAFETY: `ruby_version` is a constant C string.
        let text = unsafe { CStr::from_ptr((&raw const rb_sys::ruby_version).cast()) }.to_string_lossy();
        let mut numbers = text.split('.').map(|number| number.parse().unwrap_or(0));
        let mut next = || numbers.next().unwrap_or(0);
        Self(next(), next(), next())
    }

    /// In a later Ruby, objects may have other sizes and flags, and the collector other functions and statistics.
    pub fn is_newer_than_the_gem(self) -> bool {
        self >= Self(4, 1, 0)
    }

    /// Frame pushes are fenced from 3.2.5 and 3.3.4 (ruby/ruby pull request 11036), but before 3.3 a class's name
    /// sits in a table that the interrupted code may be rebuilding, and walking YJIT's frames crashed.
    pub fn allows_walks_in_handlers(self) -> bool {
        self >= Self(3, 3, 4)
    }

    /// Other Ractors run none of our hooks but those for the GVL, which say whose event it is from 3.3.
    pub fn reports_threads_of_all_ractors(self) -> bool {
        self >= Self(3, 3, 0)
    }

    /// <https://bugs.ruby-lang.org/issues/19482>
    pub fn crashes_with_allocation_hook(self) -> bool {
        (Self(3, 2, 0)..=Self(3, 2, 2)).contains(&self)
    }

    /// A thread that goes to sleep takes its `interrupt_lock` just after it gives up the GVL. If the next thread forks
    /// at once, the child waits for that lock for ever (ruby/ruby pull request 12981).
    pub fn forks_can_inherit_a_sleepers_lock(self) -> bool {
        (Self(3, 4, 0)..Self(3, 5, 0)).contains(&self)
    }

    /// No event says so when a thread raises or is killed.
    pub fn loses_track_of_threads(self) -> bool {
        self < Self(3, 3, 0)
    }

    /// <https://bugs.ruby-lang.org/issues/18464>
    pub fn crashes_with_gc_hooks_and_ractors(self) -> bool {
        self <= Self(3, 1, 3) || (Self(3, 2, 0)..=Self(3, 2, 2)).contains(&self)
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}.{}.{}", self.0, self.1, self.2)
    }
}
