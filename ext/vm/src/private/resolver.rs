//! Turns a frame into a location in the dictionary. It only reads and copies, so it can run in the signal handler.

use profile::dictionary::Dictionary;
use profile::{Function, FunctionId, Location, LocationId, StringId};

use super::Vm;
use super::frame_cache::{Cached, FrameCache};
use super::frames::{Method, RawFrame};
use super::memory::Direct;
use super::miss::Miss;
use super::symbols::SymbolNames;
use crate::gc_root::Epoch;
use crate::names::{self, Name};
use crate::token::Still;
use crate::{Value, object};

/// Ruby's list of symbols grows, and may move, when the last ID reaches a multiple of this.
const SYMBOL_BLOCK: usize = 512;

/// As the pc of a cache key, it asks for the function and not the location.
const ANY_LINE: usize = 1;

pub struct Resolver {
    vm: &'static Vm,
    /// It is empty until there is a second Ractor.
    pub symbols: SymbolNames,
    cache: FrameCache,
    name: Name,
    last_symbol_id: usize,
    pub show_classes: bool,
}

/// A frame with what its name depends on.
#[derive(Clone, Copy)]
pub struct Subject {
    pub frame: RawFrame,
    /// The nearest Ruby frame, which for a Ruby frame is itself. A C method borrows its file and line.
    pub place: RawFrame,
}

impl Resolver {
    pub fn new(vm: &'static Vm, show_classes: bool) -> Self {
        Self {
            vm,
            symbols: SymbolNames::default(),
            cache: FrameCache::new(),
            name: Name::default(),
            last_symbol_id: 0,
            show_classes,
        }
    }

    #[inline(always)]
    fn key(subject: Subject) -> RawFrame {
        RawFrame { entry: subject.frame.entry | usize::from(subject.frame.iseq == 0), ..subject.place }
    }

    #[inline(always)]
    pub fn cached(&mut self, subject: Subject, epoch: Epoch) -> Option<Cached> {
        self.cache.get(Self::key(subject), epoch)
    }

    /// # Safety
    ///
    /// The frames must come from a stack that holds still.
    #[inline(never)]
    pub unsafe fn location(
        &mut self,
        still: &impl Still,
        dictionary: &mut Dictionary,
        subject: Subject,
        is_method_body: bool,
        epoch: Epoch,
    ) -> Result<Cached, Miss> {
        let Subject { frame, place } = subject;
        // SAFETY: the caller vouches for the frames, and `position` checks that the code is code.
        let (line, old) = unsafe {
            let line = match place.iseq {
                0 => 0,
                iseq => {
                    let position = place.position(&Direct).ok_or(Miss::Torn)?;
                    if place.pc == 0 { 0 } else { (self.vm.functions.line)(iseq, position) as i32 }
                }
            };
            (line, object::is_old(still, place.iseq as Value) && object::is_old(still, frame.entry as Value))
        };
        let key = Self::key(subject);
        let function_key = RawFrame { pc: ANY_LINE, ..key };
        let function = match self.cache.get(function_key, epoch) {
            Some(cached) => FunctionId(cached.id),
            None => {
                // SAFETY: as above.
                let function = unsafe { self.function(still, dictionary, subject, is_method_body) }?;
                self.cache.put(function_key, epoch, Cached { id: function.0, old });
                function
            }
        };
        let LocationId(id) = dictionary.location(Location { function, line }).ok_or(Miss::Full)?;
        self.cache.put(key, epoch, Cached { id, old });
        Ok(Cached { id, old })
    }

    unsafe fn function(
        &mut self,
        still: &impl Still,
        dictionary: &mut Dictionary,
        Subject { frame, place }: Subject,
        is_method_body: bool,
    ) -> Result<FunctionId, Miss> {
        // SAFETY: `location` has checked the code of `place`, and each string is copied before Ruby runs again.
        unsafe {
            self.write_name(still, frame, is_method_body)?;
            let name = dictionary.string(self.name.as_bytes()).ok_or(Miss::Full)?;
            let mut function = Function { name, file: StringId::EMPTY, start_line: 0 };
            if place.iseq != 0 {
                self.name.clear().push_without_addresses(object::bytes(still, (self.vm.functions.path)(place.iseq)));
                function.file = dictionary.string(self.name.as_bytes()).ok_or(Miss::Full)?;
            }
            if frame.iseq != 0 {
                function.start_line = ((self.vm.functions.first_line)(frame.iseq) as i64 >> 1) as i32;
            }
            dictionary.function(function).ok_or(Miss::Full)
        }
    }

    unsafe fn write_name(&mut self, still: &impl Still, frame: RawFrame, is_method_body: bool) -> Result<(), Miss> {
        // SAFETY: as in `function`.
        unsafe {
            let method = if frame.entry == 0 { None } else { Some(frame.method(&Direct).ok_or(Miss::Torn)?) };
            // Datadog's name for any Ruby code is that of the method, class body or file that it is written in.
            let base = if !self.show_classes && frame.iseq != 0 {
                object::bytes(still, rb_sys::rb_profile_frame_base_label(frame.iseq as Value))
            } else {
                &[]
            };
            let (prefix, owner, label): (&[u8], _, _) = match method {
                _ if !base.is_empty() => (&[], 0, base),
                Some(method) if frame.iseq == 0 || method.kind == Method::DEFINED_BY_BLOCK => {
                    let prefix = if frame.iseq == 0 || is_method_body { "" } else { "block in " };
                    (
                        prefix.as_bytes(),
                        method.owner,
                        symbol(self.vm, still, &self.symbols, &mut self.last_symbol_id, method.id)?,
                    )
                }
                _ => {
                    let label = object::bytes(still, (self.vm.functions.label)(frame.iseq));
                    let name = object::bytes(still, (self.vm.functions.method_name)(frame.iseq));
                    let owner = method.filter(|method| method.kind == Method::RUBY).map_or(0, |method| method.owner);
                    if name.is_empty() { (&[], 0, label) } else { (names::nesting_of(label), owner, name) }
                }
            };
            self.name.clear().push(prefix);
            if self.show_classes {
                object::push_owner(
                    still,
                    owner as Value,
                    |module| self.vm.class_names.of(still, module),
                    &mut self.name,
                );
            }
            self.name.push_label(label);
        }
        Ok(())
    }
}

/// A handler may have interrupted the growth of the symbol list. That is over if the last ID has stood since the
/// previous look, a whole interval ago.
fn symbol<'a, S: Still>(
    vm: &Vm,
    still: &'a S,
    copied: &'a SymbolNames,
    last_seen: &mut usize,
    id: usize,
) -> Result<&'a [u8], Miss> {
    if !vm.has_single_ractor() {
        return copied.get(id).ok_or(Miss::NewName);
    }
    // SAFETY: with a single Ractor neither call takes a lock or needs a Ruby thread.
    unsafe {
        let last = (vm.functions.last_symbol_id)();
        let previous = std::mem::replace(last_seen, last);
        if S::IN_SIGNAL && last.is_multiple_of(SYMBOL_BLOCK) && last != previous {
            return Err(Miss::Busy);
        }
        Ok(object::bytes(still, rb_sys::rb_id2str(id as rb_sys::ID)))
    }
}
