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
use super::locks::LockLayout;
use super::memory::{Checked, Memory, ruby_globals};
use super::pointers::FiberPointer;
use super::symbols::{self, SymbolNames};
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
    /// Other threads may run meanwhile. `attend` is called for a pending interrupt, and its error ends the check.
    pub fn check<E>(
        gvl: &Gvl,
        layout: Option<Layout>,
        attend: impl Fn() -> Result<(), E>,
    ) -> Result<Result<Self, String>, E> {
        let vm = match Self::check_with_gvl(gvl, layout) {
            Ok(vm) => vm,
            failed => return Ok(failed),
        };
        // Other fields point at this thread too, such as the one for the main thread. Only the owner's lets go of it.
        // SAFETY: the current thread is alive, and the field has been read, in a Ractor that lasts as long as the VM.
        let (thread, owner) = unsafe {
            let field = vm.main_ractor + vm.layout.ractor_gvl_owner;
            (vm.thread(gvl, current_thread(gvl)).0, AtomicUsize::from_ptr(field as *mut _))
        };
        // Only this step is tried again. Another profiler's signals can come faster than the whole check is done.
        let lets_go = loop {
            match try_without_gvl(gvl, || owner.load(Relaxed) != thread) {
                Ok(lets_go) => break lets_go,
                Err(_) => attend()?,
            }
        };
        Ok(if lets_go && owner.load(Relaxed) == thread { Ok(vm) } else { Err(failed("the owner of the GVL")) })
    }

    fn check_with_gvl(gvl: &Gvl, layout: Option<Layout>) -> Result<Self, String> {
        if !cfg!(known_machine) {
            return Err("the VM's layout is known only for Linux on x86-64 and aarch64".into());
        }
        let version = Version::running();
        let layout = layout.ok_or_else(|| format!("the VM's layout is not known for Ruby {version}"))?;
        let functions = Functions::find().ok_or_else(|| failed("the functions"))?;
        let memory = Checked::open().ok_or("the self-check could not open a pipe")?;
        object::prepare(gvl);

        let (thread, main_ractor) = check_thread(gvl, &memory, &layout).ok_or_else(|| failed("the threads"))?;
        let context = memory.read(thread.wrapping_add(layout.thread_context)).unwrap_or(0);
        let in_interpreter = check_frames(gvl, &memory, &layout, &functions, FiberPointer(context))
            .ok_or_else(|| failed("the frames"))?;
        let fiber_context = check_fiber(gvl, &memory, thread, context).ok_or_else(|| failed("the fibers"))?;
        let class_names = ClassNames::find(gvl, &memory).ok_or_else(|| failed("the classes"))?;
        // The pointer to the VM is always among the globals. With it in sight, a lack of marks means Ractors.
        let vm = memory.read(thread + THREAD_VM);
        vm.and_then(|vm| globals_holding(vm).next()).ok_or_else(|| failed("the global variables"))?;
        let single_ractor_marks = globals_holding(main_ractor).collect();
        let vm = Self {
            layout,
            functions,
            class_names,
            main_ractor,
            single_ractor_marks,
            fiber_context,
            in_interpreter,
            reads_descriptors: check_io(gvl, &memory).is_some(),
            can_follow_ractors: version.reports_threads_of_all_ractors()
                && check_ractor(gvl, &memory, &functions, main_ractor).is_some(),
            locks: None,
            resumer_link: Default::default(),
            allocation_switch: Default::default(),
        };
        Ok(Self { locks: LockLayout::find(gvl, &vm, &memory), ..vm })
    }
}

fn globals_holding(pointer: usize) -> impl Iterator<Item = &'static AtomicUsize> {
    // SAFETY: the addresses are of Ruby's own data, which stays mapped.
    let globals = ruby_globals(8).map(|address| unsafe { AtomicUsize::from_ptr(address as *mut _) });
    globals.filter(move |global| global.load(Relaxed) == pointer)
}

fn check_thread(gvl: &Gvl, memory: &Checked, layout: &Layout) -> Option<(usize, usize)> {
    let object = current_thread(gvl) as usize;
    let thread = memory.read(object + OBJECT_DATA)?;
    ensure(memory.read(thread.wrapping_add(THREAD_SELF))? == object)?;
    let ractor = memory.read(thread + THREAD_RACTOR)?;
    let owner = ractor.wrapping_add(layout.ractor_gvl_owner);
    ensure(memory.read(owner)? == thread)?;
    if !gvl_events::SUPPORTED {
        // A default mutex is all zeroes after its first two words. It begins with its lock in glibc, and its kind in musl.
        // SAFETY: `Checked` reads any address.
        let first = unsafe { memory.half_word(owner + 8) }?;
        ensure(first <= 2 && (16..MUTEX_BYTES).step_by(8).all(|at| memory.read(owner + 8 + at) == Some(0)))?;
    }
    Some((thread, ractor))
}

/// Returns where a fiber has its context.
fn check_fiber(_: &Gvl, memory: &Checked, thread: usize, context: usize) -> Option<usize> {
    // SAFETY: we hold the GVL.
    let object = unsafe { rb_sys::rb_fiber_current() } as usize;
    let fiber = memory.read(object + OBJECT_DATA)?;
    ensure(memory.read(context + CONTEXT_FIBER)? == fiber && memory.read(context + CONTEXT_THREAD)? == thread)?;
    ensure(memory.read(fiber + FIBER_SELF)? == object)?;
    context.checked_sub(fiber).filter(|&offset| offset < 256)
}

/// A new IO has the descriptor -1, among fields that are otherwise empty.
fn check_io(_: &Gvl, memory: &Checked) -> Option<()> {
    // SAFETY: we hold the GVL, and `Checked` reads any address.
    unsafe {
        let object = rb_sys::rb_obj_alloc(rb_sys::rb_cIO);
        let io = rb_sys::rb_io_make_open_file(object) as usize;
        ensure(memory.read(object as usize + FILE_IO)? == io && memory.half_word(io + IO_DESCRIPTOR)? == u32::MAX)
    }
}

fn check_ractor(gvl: &Gvl, memory: &Checked, functions: &Functions, main_ractor: usize) -> Option<()> {
    ensure(memory.read(memory.read(main_ractor + RACTOR_SELF)?.wrapping_add(OBJECT_DATA))? == main_ractor)?;
    // SAFETY: `Checked` reads any address, we hold the GVL, and the name is a C string.
    let (number, id) = unsafe {
        (
            memory.half_word(main_ractor + RACTOR_NUMBER)?,
            rb_sys::rb_intern(c"datadog_profiling_symbol".as_ptr()) as usize,
        )
    };
    let newest = SymbolNames::read(gvl, functions, symbols::serial_number(id));
    ensure(number == 1 && newest.get(id)? == b"datadog_profiling_symbol")
}

/// Returns the first word of some bytecode, which is the address of the interpreter's code for that instruction.
fn check_frames(
    gvl: &Gvl,
    memory: &Checked,
    layout: &Layout,
    functions: &Functions,
    fiber: FiberPointer,
) -> Option<usize> {
    let expected = public_frames::capture(gvl, current_thread(gvl), usize::MAX)?;
    // SAFETY: `Checked` reads any address, and we hold the GVL.
    let frames: Vec<RawFrame> = unsafe {
        let stack = VmStack::of_fiber(memory, layout, fiber)?;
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
            ensure(frame.definer(memory)? == method.owner)?;
            let kind = (memory.read(method.owner)? & 0x1f) as Value;
            ensure(
                [rb_sys::ruby_value_type::RUBY_T_CLASS, rb_sys::ruby_value_type::RUBY_T_MODULE]
                    .map(|t| t as Value)
                    .contains(&kind),
            )
        }
    })?;
    let code = frames.iter().find(|frame| frame.iseq != 0)?.iseq;
    memory.read(memory.read(memory.read(code + ISEQ_BODY)? + BODY_CODE)?)
}
