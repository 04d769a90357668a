//! Holds the layout table to the running VM, by walking the current stack both ways.
//!
//! Every read goes through the kernel, and a pointer reaches Ruby's functions only after `rb_profile_frames` has
//! confirmed it, so a wrong offset fails the check and does not crash it.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::Vm;
use super::class_names::ClassNames;
use super::frames::{Method, RawFrame, VmStack};
use super::functions::Functions;
use super::layout::*;
use super::memory::{Checked, ruby_globals};
use crate::blocking::try_without_gvl;
use crate::token::{Gvl, current_thread};
use crate::{Value, Version, gvl_events, object, public_frames};

/// Enough to meet C methods, Ruby methods and blocks, which the caller arranges to have at the top of the stack.
const FRAMES_CHECKED: usize = 12;

fn ensure(holds: bool) -> Option<()> {
    holds.then_some(())
}

fn failed(what: &str) -> String {
    format!("the self-check could not read {what} of this build of Ruby {}", Version::running())
}

impl Vm {
    /// The error is the reason, for the user. `layout` is for the running version unless a test wants it wrong.
    ///
    /// Other threads may run meanwhile. `None` means that an interrupt is pending: attend to it, and ask again.
    pub fn check(gvl: &Gvl, layout: Option<Layout>) -> Option<Result<Self, String>> {
        let vm = match Self::check_with_gvl(gvl, layout) {
            Ok(vm) => vm,
            failed => return Some(failed),
        };
        // Other fields point at this thread too, such as the one for the main thread. Only the owner's lets go of it.
        // SAFETY: the current thread is alive, and the field has been read, in a Ractor that lasts as long as the VM.
        let (thread, owner) = unsafe {
            let field = vm.main_ractor + vm.layout.ractor_gvl_owner;
            (vm.thread(gvl, current_thread(gvl)).0, AtomicUsize::from_ptr(field as *mut _))
        };
        let lets_go = try_without_gvl(gvl, || owner.load(Relaxed) != thread).ok()?;
        Some(if lets_go && owner.load(Relaxed) == thread { Ok(vm) } else { Err(failed("the owner of the GVL")) })
    }

    fn check_with_gvl(gvl: &Gvl, layout: Option<Layout>) -> Result<Self, String> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Err("the VM's layout is known only for x86-64 Linux".into());
        }
        let version = Version::running();
        let layout = layout.ok_or_else(|| format!("the VM's layout is not known for Ruby {version}"))?;
        let functions = Functions::find().ok_or_else(|| failed("the functions"))?;
        let memory = Checked::open().ok_or("the self-check could not open a pipe")?;
        object::prepare(gvl);

        let (thread, main_ractor) = check_thread(gvl, &memory, &layout).ok_or_else(|| failed("the threads"))?;
        check_frames(gvl, &memory, &layout, &functions, thread).ok_or_else(|| failed("the frames"))?;
        let class_names = ClassNames::find(gvl, &memory).ok_or_else(|| failed("the classes"))?;
        // The pointer to the VM is always among the globals. With it in sight, a lack of marks means Ractors.
        let vm = memory.read(thread + THREAD_VM);
        vm.and_then(|vm| globals_holding(vm).next()).ok_or_else(|| failed("the global variables"))?;
        let single_ractor_marks = globals_holding(main_ractor).collect();
        Ok(Self {
            layout,
            functions,
            class_names,
            main_ractor,
            single_ractor_marks,
            allocation_switch: Default::default(),
        })
    }
}

fn globals_holding(pointer: usize) -> impl Iterator<Item = &'static AtomicUsize> {
    // SAFETY: the addresses are of Ruby's own data, which stays mapped.
    let globals = ruby_globals(8).map(|address| unsafe { AtomicUsize::from_ptr(address as *mut _) });
    globals.filter(move |global| global.load(Relaxed) == pointer)
}

fn check_thread(gvl: &Gvl, memory: &Checked, layout: &Layout) -> Option<(usize, usize)> {
    let object = current_thread(gvl) as usize;
    let thread = memory.read(object + THREAD_OBJECT_DATA)?;
    ensure(memory.read(thread.wrapping_add(THREAD_SELF))? == object)?;
    let ractor = memory.read(thread + THREAD_RACTOR)?;
    let owner = ractor.wrapping_add(layout.ractor_gvl_owner);
    ensure(memory.read(owner)? == thread)?;
    if !gvl_events::SUPPORTED {
        // A default mutex is all zeroes but for its lock word, its owner and its count of users.
        ensure(memory.read(owner + 8)? <= 2 && (3..6).all(|word| memory.read(owner + 8 * word) == Some(0)))?;
    }
    Some((thread, ractor))
}

fn check_frames(gvl: &Gvl, memory: &Checked, layout: &Layout, functions: &Functions, thread: usize) -> Option<()> {
    let expected = public_frames::capture(gvl, current_thread(gvl), usize::MAX)?;
    // SAFETY: `Checked` reads any address, and we hold the GVL.
    let frames: Vec<RawFrame> = unsafe {
        let stack = VmStack::of(memory, layout, thread)?;
        // It ends at a frame that backtraces leave out, such as a block written in C, which Ruby's list may have.
        let frames =
            (0..stack.len).rev().map_while(|index| stack.frame(memory, index, 0).map_or(Some(None), |f| f.map(Some)));
        frames.take(FRAMES_CHECKED).collect::<Option<_>>()?
    };
    ensure(frames.iter().any(|frame| frame.iseq == 0) && frames.iter().any(|frame| frame.iseq != 0))?;
    ensure(frames.len() <= expected.len())?;
    frames.iter().zip(expected.iter().rev()).try_for_each(|(frame, &(code, line))| {
        ensure([frame.iseq, frame.entry].contains(&(code as usize)))?;
        // SAFETY: Ruby has just returned `code` for a frame that is still on the stack, and it is one of this frame's
        // two pointers. Their types are checked as they are read, and `rb_id2str` takes any number.
        unsafe {
            if frame.iseq != 0 {
                return ensure((functions.line)(frame.iseq, frame.position(memory)?) as i32 == line);
            }
            let method = frame.method(memory)?;
            ensure(method.kind == Method::C)?;
            ensure(rb_sys::rb_id2str(method.id as rb_sys::ID) == rb_sys::rb_profile_frame_method_name(code))?;
            let kind = (memory.read(method.owner)? & 0x1f) as Value;
            ensure(
                [rb_sys::ruby_value_type::RUBY_T_CLASS, rb_sys::ruby_value_type::RUBY_T_MODULE]
                    .map(|t| t as Value)
                    .contains(&kind),
            )
        }
    })
}
