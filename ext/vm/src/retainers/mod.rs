//! Finds what keeps objects and their buffers alive, by a search of the whole heap in a snapshot of the process.
//!
//! Everything in the files beside this one runs in the snapshot. It calls no Ruby method and checks no interrupt, so
//! none of the application's code runs there. The collector is off, so nothing is freed or moved.

mod graph;
mod paths;
mod reflection;
mod roots;

use std::io::{Error, Write};
use std::time::Duration;

use foldhash::HashMap;

use self::graph::Graph;
use self::paths::{MAX_LINE, Paths};
use self::reflection::Heap;
use crate::os::Snapshot;
use crate::token::Gvl;
use crate::{Value, buffers};

/// A search is killed after this long.
const TIME_LIMIT: Duration = Duration::from_secs(120);

/// The answer has one line for each address: this, nothing, or a holder, a path and a class between tabs.
const GARBAGE: &str = "-";

pub enum Finding<'a> {
    Held {
        holder: &'a str,
        path: &'a str,
        class: &'a str,
    },
    /// Nothing reaches the object, or the one that owns the buffer.
    Garbage,
    /// No object has the address of this buffer.
    Unowned,
}

pub struct Search(Snapshot);

impl Search {
    pub const IS_SUPPORTED: bool = cfg!(linux);

    /// Each address is that of an object, or of a block of `malloc`.
    ///
    /// # Safety
    ///
    /// It must be called within [`crate::gc::while_disabled`], with a single Ractor. No hook of ours may take a lock
    /// if the calling thread allocates before it returns.
    pub unsafe fn start(gvl: &Gvl, addresses: &[usize]) -> Result<Self, Error> {
        // SAFETY: only the snapshot uses it, and the caller has switched the collector off.
        let heap =
            unsafe { Heap::find(gvl) }.ok_or_else(|| Error::other("this Ruby does not tell what refers to what"))?;
        let work = |out: &mut dyn Write| heap.protect(&mut || answer(&heap, addresses, out));
        Snapshot::take(c"ddprof-search", addresses.len() * MAX_LINE, TIME_LIMIT, work).map(Self)
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.has_ended()
    }

    /// In nanoseconds, if it has succeeded.
    pub fn duration(&self) -> Option<u64> {
        self.0.answer().map(|(_, took_ns)| took_ns)
    }

    /// One for each address, or `None` if the search has not succeeded.
    pub fn findings(&self) -> Option<impl Iterator<Item = Finding<'_>>> {
        let lines = str::from_utf8(self.0.answer()?.0).ok()?.lines();
        Some(lines.map(|line| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            [holder, path, class] => Finding::Held { holder, path, class },
            [GARBAGE] => Finding::Garbage,
            _ => Finding::Unowned,
        }))
    }
}

#[derive(Clone, Copy)]
enum Owner {
    Node(u32),
    Unreached,
}

fn answer(heap: &Heap, addresses: &[usize], out: &mut dyn Write) -> Option<()> {
    let graph = Graph::search(heap);
    let mut owners: HashMap<usize, Option<Owner>> = addresses.iter().map(|&address| (address, None)).collect();
    // The nodes come nearest first, so of the strings that share a buffer, the one with the shortest path owns it.
    let mut claim = |object: Value, owner| {
        let mut claim = |address| owners.get_mut(&address).into_iter().for_each(|known| _ = known.get_or_insert(owner));
        claim(object as usize);
        // SAFETY: the object has not been swept.
        unsafe {
            buffers::each_address(heap.gvl, object, |word| {
                if !graph.has(word as Value) {
                    claim(word)
                }
            })
        };
    };
    graph.objects().zip(0..).for_each(|(object, node)| claim(object, Owner::Node(node)));
    heap.each_object(&mut |object| {
        if !graph.has(object) {
            claim(object, Owner::Unreached);
        }
    });

    let mut paths = Paths::new(heap, &graph);
    addresses.iter().try_for_each(|address| {
        match owners[address] {
            Some(Owner::Node(node)) => writeln!(out, "{}", paths.line(node)),
            Some(Owner::Unreached) => writeln!(out, "{GARBAGE}"),
            None => writeln!(out),
        }
        .ok()
    })
}
