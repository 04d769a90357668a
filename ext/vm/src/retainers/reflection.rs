//! What Ruby's C functions tell of objects, without calling a method.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use rb_sys::ruby_value_type::{self, *};
use rb_sys::{ID, st_data_t};

use crate::token::Gvl;
use crate::{Value, object, os};

const IMEMO_SHIFT: u32 = 12;
const IMEMO_LEXICAL_SCOPE: Value = 1;
const IMEMO_METHOD: Value = 6;
const IMEMO_CODE: Value = 7;
/// Where the value is in the entry of a constant, in words.
const CONSTANT_VALUE: usize = 1;

type Visit<'a> = &'a mut dyn FnMut(Value);
type VisitNamed<'a> = &'a mut dyn FnMut(ID, Value);
type VisitRoot<'a> = &'a mut dyn FnMut(&CStr, Value);

/// The heap of a snapshot. Every `Value` that its methods are given must be a special constant or one that they have
/// given out. Those stay valid, since nothing is collected.
pub struct Heap<'a> {
    pub gvl: &'a Gvl,
    references: unsafe extern "C" fn(Value, unsafe extern "C" fn(Value, *mut c_void), *mut c_void),
    roots: unsafe extern "C" fn(unsafe extern "C" fn(*const c_char, Value, *mut c_void), *mut c_void),
    pages: unsafe extern "C" fn(unsafe extern "C" fn(usize, usize, usize, *mut c_void) -> c_int, *mut c_void),
}

unsafe extern "C" fn visit_named(name: ID, value: Value, visit: st_data_t) -> c_int {
    // SAFETY: it is the address that the method below has passed.
    unsafe { (*(visit as *mut VisitNamed))(name, value) };
    0
}

impl<'a> Heap<'a> {
    /// `None` if this Ruby lacks a function. It takes the loader's lock, so it comes before the snapshot.
    ///
    /// # Safety
    ///
    /// The result may be used only in a snapshot in which the collector is off and has finished.
    pub unsafe fn find(gvl: &'a Gvl) -> Option<Self> {
        // SAFETY: these are the signatures that the functions have in every release that exports them.
        unsafe {
            Some(Self {
                gvl,
                references: os::function(os::exported(c"rb_objspace_reachable_objects_from")?),
                roots: os::function(os::exported(c"rb_objspace_reachable_objects_from_root")?),
                pages: os::function(os::exported(c"rb_objspace_each_objects")?),
            })
        }
    }

    /// False if `work` fails, or if Ruby raises: that must not reach the application's frames below.
    pub fn protect(&self, work: &mut dyn FnMut() -> Option<()>) -> bool {
        unsafe extern "C" fn run(work: Value) -> Value {
            // SAFETY: it is the address that is passed below.
            unsafe { (*(work as *mut &mut dyn FnMut()))() };
            0
        }
        let mut outcome = None;
        let mut protected: &mut dyn FnMut() = &mut || outcome = work();
        // SAFETY: we hold the GVL. With `$VERBOSE` nil, no getter of a global warns through the application's code.
        unsafe {
            *rb_sys::rb_ruby_verbose_ptr() = rb_sys::Qnil as Value;
            rb_sys::rb_protect(Some(run), (&raw mut protected) as Value, &mut 0);
        }
        outcome.is_some()
    }

    /// Also those that are garbage.
    pub fn each_object(&self, mut visit: Visit) {
        unsafe extern "C" fn page(start: usize, end: usize, stride: usize, visit: *mut c_void) -> c_int {
            for slot in (start..end).step_by(stride).map(|slot| slot as Value) {
                // SAFETY: every slot begins with flags, and `visit` is the address that is passed below.
                unsafe {
                    let kind = *(slot as *const Value) & object::TYPE_MASK;
                    if ![RUBY_T_NONE, RUBY_T_ZOMBIE, RUBY_T_MOVED].iter().any(|&unused| kind == unused as Value) {
                        (*visit.cast::<Visit>())(slot);
                    }
                }
            }
            0
        }
        // SAFETY: the closure outlives the call.
        unsafe { (self.pages)(page, (&raw mut visit).cast()) };
    }

    pub fn each_reference(&self, object: Value, mut visit: Visit) {
        unsafe extern "C" fn reference(object: Value, visit: *mut c_void) {
            // SAFETY: it is the address that is passed below.
            unsafe { (*visit.cast::<Visit>())(object) }
        }
        if Some(object) != crate::gc_root::object() {
            // SAFETY: the object is valid, and the closure outlives the call.
            unsafe { (self.references)(object, reference, (&raw mut visit).cast()) };
        }
    }

    /// With Ruby's name for each kind of root.
    pub fn each_root(&self, mut visit: VisitRoot) {
        unsafe extern "C" fn root(kind: *const c_char, object: Value, visit: *mut c_void) {
            // SAFETY: the kind is a C string, and `visit` is the address that is passed below.
            unsafe { (*visit.cast::<VisitRoot>())(CStr::from_ptr(kind), object) }
        }
        // SAFETY: the closure outlives the call.
        unsafe { (self.roots)(root, (&raw mut visit).cast()) };
    }

    /// Instance and class variables, and those that Ruby hides, whose names have no `@`.
    pub fn each_variable(&self, object: Value, mut visit: VisitNamed) {
        // SAFETY: the object is valid, and the closure outlives the call.
        unsafe { rb_sys::rb_ivar_foreach(object, Some(visit_named), (&raw mut visit) as st_data_t) };
    }

    /// The module's own, also the private ones. Reading their entries sets off no autoload.
    pub fn each_constant(&self, module: Value, visit: VisitNamed) {
        // SAFETY: the table leads from each name to its entry.
        let mut visit: VisitNamed =
            &mut |name, entry| visit(name, unsafe { *(entry as *const Value).add(CONSTANT_VALUE) });
        // SAFETY: the module is valid, and the closure outlives the call.
        unsafe {
            let table = rb_sys::rb_mod_const_at(module, std::ptr::null_mut()).cast();
            rb_sys::rb_st_foreach(table, Some(visit_named), (&raw mut visit) as st_data_t);
        }
    }

    /// The values of a Hash whose keys are symbols.
    pub fn each_keyword(&self, hash: Value, visit: VisitNamed) {
        let mut visit: VisitNamed = &mut |key, value| {
            if self.kind(key) == RUBY_T_SYMBOL {
                // SAFETY: the key is a symbol.
                visit(unsafe { rb_sys::rb_sym2id(key) }, value);
            }
        };
        // SAFETY: the type is checked, and the closure outlives the call.
        (self.kind(hash) == RUBY_T_HASH)
            .then(|| unsafe { rb_sys::rb_hash_foreach(hash, Some(visit_named), (&raw mut visit) as Value) });
    }

    pub fn each_member(&self, record: Value, visit: VisitNamed) {
        // SAFETY: the caller has seen that it is a Struct or a Data, which has a value for each of its members.
        unsafe {
            for (name, place) in self.ids(rb_sys::rb_struct_members(record)).into_iter().zip(0..) {
                visit(name, rb_sys::rb_struct_aref(record, rb_sys::LONG2FIX(place)));
            }
        }
    }

    /// # Safety
    ///
    /// It must be an Array of symbols.
    unsafe fn ids(&self, symbols: Value) -> Vec<ID> {
        // SAFETY: the caller vouches for the array.
        unsafe {
            (0..rb_sys::RARRAY_LEN(symbols)).map(|at| rb_sys::rb_sym2id(rb_sys::rb_ary_entry(symbols, at))).collect()
        }
    }

    pub fn all_names(&self) -> Vec<ID> {
        // SAFETY: that is what the call gives.
        unsafe { self.ids(rb_sys::rb_sym_all_symbols()) }
    }

    /// Those that are named by a word. Reading `$FILENAME` would open a file.
    pub fn globals(&self) -> Vec<(String, Value)> {
        // SAFETY: that is what the call gives.
        let names = unsafe { self.ids(rb_sys::rb_f_global_variables()) }.into_iter().map(|name| self.text(name));
        let is_word = |name: &String| name.chars().skip(1).any(char::is_alphabetic) && !name.starts_with("$-");
        // SAFETY: the name is a C string.
        let read = |name: String| CString::new(&*name).ok().map(|c| (name, unsafe { rb_sys::rb_gv_get(c.as_ptr()) }));
        names.filter(|name| is_word(name) && name != "$FILENAME").filter_map(read).collect()
    }

    /// The top-level `self`, which is the one plain object that `TOPLEVEL_BINDING` refers to directly.
    pub fn main(&self) -> Option<Value> {
        let mut main = None;
        // SAFETY: the class exists for as long as the VM.
        self.each_constant(unsafe { rb_sys::rb_cObject }, &mut |name, binding| {
            if self.text(name) == "TOPLEVEL_BINDING" {
                self.each_reference(binding, &mut |part| {
                    main = main.or((self.kind(part) == RUBY_T_OBJECT).then_some(part))
                });
            }
        });
        main
    }

    pub fn thread_local(&self, thread: Value, name: ID) -> Value {
        // SAFETY: the caller has seen that it is a Thread.
        unsafe { rb_sys::rb_thread_local_aref(thread, name) }
    }

    pub fn kind(&self, object: Value) -> ruby_value_type {
        // SAFETY: the object is valid.
        unsafe { rb_sys::RB_TYPE(object) }
    }

    /// False for what Ruby keeps for itself, which has no class.
    pub fn is_visible(&self, object: Value) -> bool {
        // SAFETY: an object has its class after its flags.
        ![RUBY_T_IMEMO, RUBY_T_ICLASS].contains(&self.kind(object)) && unsafe { *(object as *const Value).add(1) } != 0
    }

    fn is_imemo(&self, object: Value, kinds: &[Value]) -> bool {
        // SAFETY: the object is valid.
        let kind = || unsafe { object::flags(self.gvl, object) } >> IMEMO_SHIFT & 0xf;
        self.kind(object) == RUBY_T_IMEMO && kinds.contains(&kind())
    }

    /// Code refers to every constant that it has used, through its caches.
    pub fn is_code(&self, object: Value) -> bool {
        self.is_imemo(object, &[IMEMO_LEXICAL_SCOPE, IMEMO_METHOD, IMEMO_CODE])
    }

    fn is_data(&self, object: Value, test: impl FnOnce() -> Value) -> bool {
        self.kind(object) == RUBY_T_DATA && self.is_visible(object) && rb_sys::TEST(test())
    }

    pub fn is_thread(&self, object: Value) -> bool {
        // SAFETY: the object is valid and has a class.
        self.is_data(object, || unsafe { rb_sys::rb_obj_is_kind_of(object, rb_sys::rb_cThread) })
    }

    pub fn is_fiber(&self, object: Value) -> bool {
        // SAFETY: the object is valid.
        self.is_data(object, || unsafe { rb_sys::rb_obj_is_fiber(object) })
    }

    pub fn is_binding(&self, object: Value) -> bool {
        // SAFETY: the object is valid and has a class.
        self.is_data(object, || unsafe { rb_sys::rb_obj_is_kind_of(object, rb_sys::rb_cBinding) })
    }

    /// The file and first line of a Proc's block.
    pub fn place_of_closure(&self, object: Value) -> Option<(String, i64)> {
        let mut code = None;
        // SAFETY: the object is valid.
        if self.is_data(object, || unsafe { rb_sys::rb_obj_is_proc(object) }) {
            self.each_reference(object, &mut |part| code = code.or(self.is_imemo(part, &[IMEMO_CODE]).then_some(part)));
        }
        // SAFETY: both calls take a piece of code.
        code.map(|code| unsafe {
            (self.string(rb_sys::rb_profile_frame_path(code)), rb_sys::rb_profile_frame_first_lineno(code) as i64 >> 1)
        })
    }

    /// The elements of an Array or a Hash.
    pub fn width(&self, object: Value) -> Option<usize> {
        match self.kind(object) {
            // SAFETY: the type has been checked.
            RUBY_T_ARRAY => Some(unsafe { rb_sys::RARRAY_LEN(object) } as usize),
            // SAFETY: the type has been checked.
            RUBY_T_HASH => Some(unsafe { rb_sys::rb_hash_size_num(object) } as usize),
            _ => None,
        }
    }

    fn string(&self, string: Value) -> String {
        // SAFETY: it is valid, and is copied at once.
        String::from_utf8_lossy(unsafe { object::bytes(self.gvl, string) }).into()
    }

    pub fn text(&self, name: ID) -> String {
        // SAFETY: for a name without text the call gives false.
        self.string(unsafe { rb_sys::rb_id2str(name) })
    }

    /// `None` unless it is a class or module with a lasting name.
    pub fn module_name(&self, module: Value) -> Option<String> {
        // SAFETY: the object is valid, and the name is read only from a module.
        let name = unsafe { object::lasting_name(self.gvl, module, || rb_sys::rb_mod_name(module)) };
        (!name.is_empty()).then(|| String::from_utf8_lossy(name).into())
    }

    /// The object must be visible.
    pub fn class_name(&self, object: Value) -> String {
        // SAFETY: a visible object has a class.
        self.module_name(unsafe { rb_sys::rb_obj_class(object) }).unwrap_or_else(|| object::ANONYMOUS_CLASS.into())
    }
}
