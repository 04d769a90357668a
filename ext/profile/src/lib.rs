//! What a profile is made of, and how it is stored. Knows nothing of Ruby.

#![forbid(unsafe_code)]

mod builder;
mod child_index;
pub mod compression;
mod copier;
pub mod dictionary;
mod digest;
mod hash_index;
mod histogram;
mod ids;
pub mod metadata;
mod model;
pub mod names;
pub mod origin;
pub mod pprof;

pub use builder::ProfileBuilder;
pub use child_index::ChildIndex;
pub use copier::Copier;
pub use digest::source_digest;
pub use hash_index::HashIndex;
pub use histogram::Histogram;
pub use ids::{FunctionId, LabelSetId, LocationId, StackId, StringId};
pub use model::{Function, Label, LabelValue, Location, Mapping, Profile, Sample, StackNode, ValueType, Values};
