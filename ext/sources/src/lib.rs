//! The sources of samples. Each is one module that implements [`Source`], owns its state and imports no other source.
//!
//! To add one, declare its module here and add it to the list at the end of this file.

pub mod allocations;
pub mod cpu;
pub mod exceptions;
pub mod gc;
pub mod heap;
pub mod native;
pub mod native_frames;
pub mod operations;
pub mod peak;
pub mod resident;
mod settings;
mod source;
pub mod wall;

pub use settings::Settings;
pub use source::{Figure, Host, MallocUse, SampledObject, Setup, Source, Stall, Tick};

/// Defines [`Sources`], [`SourceId`] and [`each!`] from the list. It is given a `$` to write the inner macro with.
macro_rules! list {
    ($d:tt $($module:ident::$source:ident,)*) => {
        /// The state of every source.
        #[derive(Default)]
        pub struct Sources {
            $(pub $module: $module::$source,)*
        }

        #[derive(Clone, Copy)]
        pub enum SourceId {
            $($source,)*
        }

        /// For each source in the order of the list, the name of its module and what a message calls it.
        pub const NAMES: &[(&str, &str)] = &[$((stringify!($module), <$module::$source as Source>::NAME),)*];

        /// The kinds of every source.
        pub const KINDS: &[&[&recording::Kind]] = &[$(<$module::$source as Source>::KINDS,)*];

        /// `each!(sources, |PLACE, source| body)` repeats the body for each source, with its place in the list as a
        /// constant. So every call is direct, and an event costs nothing for a source that ignores it.
        #[macro_export]
        macro_rules! each {
            ($d sources:expr, |$d place:ident, $d name:pat_param| $d body:expr) => {{
                $({
                    const $d place: usize = $crate::SourceId::$source as usize;
                    let $d name = &$d sources.$module;
                    $d body;
                })*
            }};
        }
    };
}

// Events reach the sources in this order, and their sample types stand in a profile in this order.
list! { $
    wall::Wall,
    cpu::Cpu,
    gc::Gc,
    allocations::Allocations,
    heap::Heap,
    native::Native,
    peak::Peak,
    resident::Resident,
    exceptions::Exceptions,
    native_frames::NativeFrames,
    operations::Operations,
}
