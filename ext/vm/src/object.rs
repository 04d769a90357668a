//! Reads strings, classes and new objects without calling a Ruby method or allocating.

use rb_sys::ruby_fl_type;
use rb_sys::ruby_value_type::{RUBY_T_CLASS, RUBY_T_HASH, RUBY_T_ICLASS, RUBY_T_IMEMO, RUBY_T_MODULE, RUBY_T_STRING};

use crate::names::Name;
use crate::token::{Gvl, InHook, Still};
use crate::{Value, os};

pub(crate) const TYPE_MASK: Value = 0x1f;
pub(crate) const ANONYMOUS_CLASS: &str = "(anonymous class)";
pub(crate) const SMALLEST_SLOT: usize = 40;
const OLD: Value = ruby_fl_type::RUBY_FL_PROMOTED as Value;

const TYPE_NAMES: [&str; 29] = [
    "T_NONE",
    "T_OBJECT",
    "T_CLASS",
    "T_MODULE",
    "T_FLOAT",
    "T_STRING",
    "T_REGEXP",
    "T_ARRAY",
    "T_HASH",
    "T_STRUCT",
    "T_BIGNUM",
    "T_FILE",
    "T_DATA",
    "T_MATCH",
    "T_COMPLEX",
    "T_RATIONAL",
    "",
    "",
    "",
    "",
    "T_SYMBOL",
    "",
    "",
    "",
    "",
    "",
    "T_IMEMO",
    "T_NODE",
    "T_ICLASS",
];

/// # Safety
///
/// `object` must be a special constant or a live object.
#[inline]
pub(crate) unsafe fn flags(_: &impl Still, object: Value) -> Value {
    // SAFETY: a live object starts with its flags.
    if rb_sys::SPECIAL_CONST_P(object) { 0 } else { unsafe { *(object as *const Value) } }
}

/// Only a major collection frees an old object.
///
/// # Safety
///
/// `object` must be a special constant or a live object.
pub unsafe fn is_old(still: &impl Still, object: Value) -> bool {
    // SAFETY: the caller vouches for the object.
    object == 0 || unsafe { flags(still, object) } & OLD == OLD
}

/// Empty unless `string` is one.
///
/// # Safety
///
/// `string` must be a special constant or a live object, and the bytes must be used before Ruby runs again.
pub(crate) unsafe fn bytes(still: &impl Still, string: Value) -> &[u8] {
    // SAFETY: the caller vouches for the object, and its type is checked.
    unsafe {
        if flags(still, string) & TYPE_MASK != RUBY_T_STRING as Value || rb_sys::RSTRING_LEN(string) == 0 {
            return &[];
        }
        std::slice::from_raw_parts(rb_sys::RSTRING_PTR(string).cast(), rb_sys::RSTRING_LEN(string) as usize)
    }
}

/// The bytes of a String or of a Symbol's name. Neither allocates.
///
/// # Safety
///
/// As for [`bytes`].
#[inline]
pub unsafe fn text(gvl: &Gvl, value: Value) -> Option<&[u8]> {
    // SAFETY: the caller vouches for the object, and its type is checked.
    unsafe {
        let string = if rb_sys::RB_SYMBOL_P(value) { rb_sys::rb_sym2str(value) } else { value };
        (flags(gvl, string) & TYPE_MASK == RUBY_T_STRING as Value).then(|| bytes(gvl, string))
    }
}

/// What a Hash has under a Symbol, or nil. It calls no method, and anything but a Hash has nothing.
///
/// # Safety
///
/// `hash` must be a special constant or a live object.
#[inline]
pub unsafe fn hash_value(gvl: &Gvl, hash: Value, symbol: Value) -> Value {
    // SAFETY: the caller vouches for the object, and its type is checked.
    unsafe {
        let is_hash = flags(gvl, hash) & TYPE_MASK == RUBY_T_HASH as Value;
        if is_hash { rb_sys::rb_hash_lookup(hash, symbol) } else { rb_sys::Qnil as Value }
    }
}

/// The name of a class or module, which is empty if it has no lasting one. `read` is called only for those.
///
/// # Safety
///
/// As for [`bytes`].
pub(crate) unsafe fn lasting_name(still: &impl Still, module: Value, read: impl FnOnce() -> Value) -> &[u8] {
    // SAFETY: the caller vouches for the object, which keeps its name alive.
    unsafe {
        let is_module = [RUBY_T_CLASS as Value, RUBY_T_MODULE as Value].contains(&(flags(still, module) & TYPE_MASK));
        let name = if is_module { bytes(still, read()) } else { &[] };
        if name.starts_with(b"#") { &[] } else { name }
    }
}

#[cfg(ruby_lt_3_2)]
static ATTACHED: std::sync::OnceLock<rb_sys::ID> = std::sync::OnceLock::new();

static SLOT_SIZE: std::sync::OnceLock<Option<unsafe extern "C" fn(Value) -> usize>> = std::sync::OnceLock::new();

pub(crate) fn prepare(_: &Gvl) {
    // SAFETY: this is the signature that it has in every release that exports it.
    SLOT_SIZE.get_or_init(|| os::exported(c"rb_gc_obj_slot_size").map(|found| unsafe { os::function(found) }));
    #[cfg(ruby_lt_3_2)]
    // SAFETY: we hold the GVL.
    ATTACHED.get_or_init(|| unsafe { rb_sys::rb_intern(c"__attached__".as_ptr()) });
}

/// # Safety
///
/// `class` must be a live singleton class.
unsafe fn attached_object(_: &impl Still, class: Value) -> Value {
    #[cfg(ruby_lt_3_2)]
    // SAFETY: it only reads the class's table.
    return ATTACHED.get().map_or(0, |&id| unsafe { rb_sys::rb_attr_get(class, id) });
    #[cfg(ruby_gte_3_2)]
    // SAFETY: for a singleton class it only reads.
    unsafe {
        rb_sys::rb_class_attached_object(class)
    }
}

/// Appends `Billing::Invoice#` or `Billing::Invoice.`, or nothing if the owner has no lasting name.
///
/// # Safety
///
/// `owner` must be a special constant or a live object.
pub(crate) unsafe fn push_owner(still: &impl Still, owner: Value, name_of: impl Fn(Value) -> Value, name: &mut Name) {
    // SAFETY: the caller vouches for the owner, and nothing runs before the name is copied.
    let (path, separator) = unsafe {
        let singleton = RUBY_T_CLASS as Value | ruby_fl_type::RUBY_FL_SINGLETON as Value;
        let is_singleton = flags(still, owner) & (TYPE_MASK | singleton) == singleton;
        let (module, separator) = if is_singleton { (attached_object(still, owner), b".") } else { (owner, b"#") };
        (lasting_name(still, module, || name_of(module)), separator)
    };
    if !path.is_empty() {
        name.push(path);
        name.push(separator);
    }
}

/// The bytes that an object takes in Ruby's heap. Before 3.2 all take the same.
///
/// # Safety
///
/// `object` must be live, or being allocated.
pub(crate) unsafe fn slot_size(_: &impl Still, object: Value) -> usize {
    // SAFETY: the caller vouches for the object, and the call reads only its page.
    SLOT_SIZE.get().copied().flatten().map_or(SMALLEST_SLOT, |size| unsafe { size(object) })
}

/// An object that is being allocated. Only its header is filled in.
#[derive(Clone, Copy)]
pub struct NewObject {
    pub address: Value,
    flags: Value,
    class: Value,
}

impl NewObject {
    /// # Safety
    ///
    /// `address` must be the object of the NEWOBJ event that is running.
    pub(crate) unsafe fn read(address: Value) -> Self {
        // SAFETY: an object starts with its flags and its class.
        let [flags, class] = unsafe { *(address as *const [Value; 2]) };
        Self { address, flags, class }
    }

    pub fn slot_size(&self, hook: &InHook) -> u64 {
        // SAFETY: the object is being allocated.
        unsafe { slot_size(hook, self.address) as u64 }
    }

    pub fn vm_type(&self) -> &'static str {
        TYPE_NAMES.get((self.flags & TYPE_MASK) as usize).copied().unwrap_or("")
    }

    /// In the VM's own objects the class field is empty or holds something else.
    pub fn is_internal(&self) -> bool {
        self.class == 0 || (RUBY_T_IMEMO as Value..=RUBY_T_ICLASS as Value).contains(&(self.flags & TYPE_MASK))
    }

    pub fn class_name(&self, hook: &InHook, name: &mut Name) {
        if self.is_internal() {
            return [b"(VM Internal, ", self.vm_type().as_bytes(), b")"].into_iter().for_each(|part| name.push(part));
        }
        // SAFETY: the class of an object that is not internal is alive.
        unsafe { push_class_name(hook, self.class, name) }
    }
}

/// Appends the name of a class or, for a singleton class, that of its object's class.
///
/// # Safety
///
/// The class must be alive.
pub(crate) unsafe fn push_class_name(hook: &InHook, class: Value, name: &mut Name) {
    // SAFETY: the caller vouches for the class, and on a Ruby thread both calls only read.
    let path = unsafe {
        let class = rb_sys::rb_class_real(class);
        lasting_name(hook, class, || rb_sys::rb_mod_name(class))
    };
    name.push(if path.is_empty() { ANONYMOUS_CLASS.as_bytes() } else { path });
}
