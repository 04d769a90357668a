//! Compiles only if the layout table agrees with the bindings of the rbspy project, release by release.

#[path = "../../../ext/vm/src/private/layout.rs"]
pub mod layout;

pub struct Version(pub u32, pub u32, pub u32);

macro_rules! releases {
    ($major:literal, $minor:literal, $lock:ident.$owner:ident, $mutex:ident, [$($release:ident),*]) => {$(
        const _: () = {
            use std::mem::offset_of;

            use layout::*;
            use rbspy_ruby_structs::$release::*;

            let table = Layout::of(Version($major, $minor, 0)).unwrap();
            assert!(table.thread_context == offset_of!(rb_thread_struct, ec));
            assert!(table.ractor_gvl_owner == offset_of!(rb_ractor_struct, threads.$lock.$owner));
            // The bindings are for x86-64. On aarch64, each mutex before the owner moves it by a word.
            let mutexes = (offset_of!(rb_ractor_struct, sync.lock) < table.ractor_gvl_owner) as usize
                + (offset_of!(rb_ractor_struct, threads.$lock.$mutex) < table.ractor_gvl_owner) as usize;
            let on_aarch64 = Layout::with_mutexes_of(48, Version($major, $minor, 0)).unwrap();
            assert!(on_aarch64.ractor_gvl_owner == table.ractor_gvl_owner + 8 * mutexes);
            assert!(table.frame_size == size_of::<rb_control_frame_struct>());
            assert!(THREAD_SELF == offset_of!(rb_thread_struct, self_));
            assert!(THREAD_RACTOR == offset_of!(rb_thread_struct, ractor));
            assert!(THREAD_VM == offset_of!(rb_thread_struct, vm));
            assert!(CONTEXT_STACK == offset_of!(rb_execution_context_struct, vm_stack));
            assert!(CONTEXT_STACK_WORDS == offset_of!(rb_execution_context_struct, vm_stack_size));
            assert!(CONTEXT_INTERRUPT_MASK == offset_of!(rb_execution_context_struct, interrupt_mask));
            assert!(CONTEXT_FRAME == offset_of!(rb_execution_context_struct, cfp));
            assert!(CONTEXT_FIBER == offset_of!(rb_execution_context_struct, fiber_ptr));
            assert!(CONTEXT_THREAD == offset_of!(rb_execution_context_struct, thread_ptr));
            assert!(offset_of!(rb_thread_struct, locking_mutex) + 8 == offset_of!(rb_thread_struct, keeping_mutexes));
            assert!(RACTOR_SELF == offset_of!(rb_ractor_struct, pub_.self_));
            assert!(RACTOR_NUMBER == offset_of!(rb_ractor_struct, pub_.id));
            assert!(FRAME_SELF == offset_of!(rb_control_frame_struct, self_));
            assert!(table.frame_size == 64 || FRAME_JIT_RETURN == offset_of!(rb_control_frame_struct, jit_return));
            assert!(ENTRY_DEFINED_CLASS == offset_of!(rb_method_entry_struct, defined_class));
            assert!(ENTRY_CALLED_ID == offset_of!(rb_method_entry_struct, called_id));
            assert!(DEFINITION_C_FUNCTION == offset_of!(rb_method_definition_struct, body));
            assert!(FRAME_PC == offset_of!(rb_control_frame_struct, pc));
            assert!(FRAME_ISEQ == offset_of!(rb_control_frame_struct, iseq));
            assert!(FRAME_EP == offset_of!(rb_control_frame_struct, ep));
            assert!(ISEQ_BODY == offset_of!(rb_iseq_struct, body));
            assert!(BODY_SIZE == offset_of!(rb_iseq_constant_body, iseq_size));
            assert!(BODY_CODE == offset_of!(rb_iseq_constant_body, iseq_encoded));
            assert!(SVAR_ENTRY == offset_of!(vm_svar, cref_or_me));
            assert!(ENTRY_DEFINITION == offset_of!(rb_method_entry_struct, def));
            assert!(ENTRY_OWNER == offset_of!(rb_method_entry_struct, owner));
            assert!(DEFINITION_ORIGINAL_ID == offset_of!(rb_method_definition_struct, original_id));
        };
    )*};
}

releases!(
    3,
    1,
    gvl.owner,
    lock,
    [ruby_3_1_0, ruby_3_1_1, ruby_3_1_2, ruby_3_1_3, ruby_3_1_4, ruby_3_1_5, ruby_3_1_6, ruby_3_1_7]
);
releases!(
    3,
    2,
    sched.running,
    lock,
    [
        ruby_3_2_0,
        ruby_3_2_1,
        ruby_3_2_2,
        ruby_3_2_3,
        ruby_3_2_4,
        ruby_3_2_5,
        ruby_3_2_6,
        ruby_3_2_7,
        ruby_3_2_8,
        ruby_3_2_9,
        ruby_3_2_10,
        ruby_3_2_11
    ]
);
releases!(
    3,
    3,
    sched.running,
    lock_,
    [
        ruby_3_3_0,
        ruby_3_3_1,
        ruby_3_3_2,
        ruby_3_3_3,
        ruby_3_3_4,
        ruby_3_3_5,
        ruby_3_3_6,
        ruby_3_3_7,
        ruby_3_3_8,
        ruby_3_3_9,
        ruby_3_3_10,
        ruby_3_3_11,
        ruby_3_3_12,
        ruby_3_3_13
    ]
);
releases!(
    3,
    4,
    sched.running,
    lock_,
    [
        ruby_3_4_0,
        ruby_3_4_1,
        ruby_3_4_2,
        ruby_3_4_3,
        ruby_3_4_4,
        ruby_3_4_5,
        ruby_3_4_6,
        ruby_3_4_7,
        ruby_3_4_8,
        ruby_3_4_9,
        ruby_3_4_10,
        ruby_3_4_11,
        ruby_3_4_12
    ]
);
releases!(
    4,
    0,
    sched.running,
    lock_,
    [
        ruby_4_0_0, ruby_4_0_1, ruby_4_0_2, ruby_4_0_3, ruby_4_0_4, ruby_4_0_5, ruby_4_0_6, ruby_4_0_7, ruby_4_0_8,
        ruby_4_0_9
    ]
);
