//! The places where paths begin, by the names that a programmer has for them.

use std::ffi::CStr;

use super::reflection::Heap;
use crate::Value;

/// Only Ruby code can list a thread's keys, so every name is tried. That is done for this many threads.
const MAX_THREADS: usize = 256;

pub const LOCAL_VARIABLE: &str = "a local variable";

pub enum Root {
    /// A path goes on through one of its constants or variables.
    Module,
    Named(String),
}

/// Every module with a name, every global, the top-level `self`, and every thread's own variables.
pub fn of_program(heap: &Heap, add: &mut dyn FnMut(Value, Root)) {
    let mut threads = Vec::new();
    heap.each_object(&mut |object| match heap.module_name(object) {
        Some(_) => add(object, Root::Module),
        None => threads.extend(heap.is_thread(object).then_some(object)),
    });
    heap.globals().into_iter().for_each(|(name, value)| add(value, Root::Named(name)));
    heap.main().into_iter().for_each(|main| add(main, Root::Named("main".into())));

    let names = heap.all_names();
    let mut add = |value: Value, name: &dyn Fn() -> String| {
        if !rb_sys::SPECIAL_CONST_P(value) {
            add(value, Root::Named(name()));
        }
    };
    for &thread in threads.iter().take(MAX_THREADS) {
        for &name in &names {
            add(heap.thread_local(thread, name), &|| format!("Thread.current[:{}]", heap.text(name)));
        }
        heap.each_variable(thread, &mut |name, value| match heap.text(name) {
            name if name.starts_with('@') => add(value, &|| format!("Thread.current.{name}")),
            _ => heap.each_keyword(value, &mut |key, value| {
                add(value, &|| format!("Thread.current.thread_variable_get(:{})", heap.text(key)));
            }),
        });
    }
}

/// What to call one of the collector's own roots, for what nothing of the program's reaches.
pub fn of_collector(kind: &CStr) -> Root {
    Root::Named(String::from(match kind.to_bytes() {
        b"machine_context" => LOCAL_VARIABLE,
        b"finalizers" => "a finalizer",
        b"end_proc" => "an at_exit block",
        b"global_list" | b"global_object" => "(Ruby itself or a C extension)",
        _ => "(Ruby itself)",
    }))
}
