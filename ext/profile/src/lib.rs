//! What a profile is made of, and how it is stored. Knows nothing of Ruby.

#![forbid(unsafe_code)]

mod builder;
pub mod chains;
mod child_index;
pub mod compression;
mod copier;
pub mod dictionary;
pub mod gate;
mod hash_index;
mod ids;
pub mod metadata;
mod model;
pub mod names;
pub mod period;
pub mod pprof;
pub mod queue;
mod random;
pub mod record;
mod sync;

pub use builder::ProfileBuilder;
pub use copier::Copier;
pub use ids::{FunctionId, LabelSetId, LocationId, StackId, StringId};
pub use model::{Function, Label, LabelValue, Location, Profile, Sample, StackNode, ValueType, Values};
pub use random::Random;
