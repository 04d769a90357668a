//! A stack of C functions, as plain data that a signal handler can fill.

/// A deeper stack keeps its leaf.
const MAX_FRAMES: usize = 48;

/// One load of a library, or the program. It is never freed, so a sample can outlive the library.
pub struct Library {
    pub path: Box<[u8]>,
    /// In hexadecimal, and empty if it has none.
    pub build_id: Box<str>,
    pub is_ruby: bool,
    /// What the loader has added to the addresses in its file.
    pub(super) base: usize,
}

#[derive(Clone, Copy)]
pub struct NativeFrame {
    pub library: &'static Library,
    /// The address in the library's file at which the function begins.
    pub function: u32,
}

impl PartialEq for NativeFrame {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.library, other.library) && self.function == other.function
    }
}

#[derive(Clone, PartialEq)]
pub struct NativeStack {
    /// Leaf first.
    frames: [Option<NativeFrame>; MAX_FRAMES],
}

impl Default for NativeStack {
    fn default() -> Self {
        Self { frames: [None; MAX_FRAMES] }
    }
}

impl NativeStack {
    #[cfg_attr(not(known_machine), allow(dead_code))]
    pub(super) fn fill(&mut self, leaf_first: impl Iterator<Item = NativeFrame>) {
        let mut frames = leaf_first.fuse();
        self.frames.iter_mut().for_each(|frame| *frame = frames.next());
    }

    pub fn depth(&self) -> usize {
        self.frames.iter().take_while(|frame| frame.is_some()).count()
    }

    pub fn is_cut(&self) -> bool {
        self.frames[MAX_FRAMES - 1].is_some()
    }

    /// How many frames there are from the leaf to the innermost call of the function at that address.
    pub fn depth_of(&self, address: usize) -> Option<usize> {
        let is_it = |frame: &NativeFrame| frame.library.base + frame.function as usize == address;
        self.frames.iter().flatten().position(is_it).map(|place| place + 1)
    }

    /// How many frames there are from the leaf to the outermost one that is not Ruby's own.
    pub fn depth_outside_ruby(&self) -> usize {
        self.frames.iter().rposition(|frame| frame.is_some_and(|frame| !frame.library.is_ruby)).map_or(0, |at| at + 1)
    }

    /// That many frames from the leaf, root first.
    pub fn last(&self, depth: usize) -> impl Iterator<Item = NativeFrame> {
        self.frames[..depth].iter().rev().flatten().copied()
    }
}
