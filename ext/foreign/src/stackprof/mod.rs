//! The dumps of stackprof.

mod dump;
mod flat;
mod lines;
mod mode;
mod raw;

use profile::{LabelSetId, Profile, StackId};

use self::dump::Dump;
use self::mode::Mode;
use crate::error::Result;

pub fn read(dump: Dump) -> Result<Profile> {
    let mode = Mode::of(&dump)?;
    let mut draft = mode.draft();
    let added = match dump.raw.as_deref() {
        Some(raw @ [_, ..]) => raw::add(&dump, raw, mode, &mut draft)?,
        _ => flat::add(&dump, mode, &mut draft)?,
    };
    // stackprof's total includes the samples in which it found no frame. Its clock gives those no time.
    let elapsed_ns = (draft.duration_ns > 0).then_some(0);
    draft.add(StackId::EMPTY, LabelSetId::EMPTY, 0, mode.values(dump.samples.saturating_sub(added), elapsed_ns))?;
    // In the object mode, it calls the allocations between two samples missed.
    if matches!(mode, Mode::Cpu(_) | Mode::Wall(_)) {
        draft.origin.missed_samples = dump.missed_samples.map_or(0, |missed| missed.max(0) as u64);
    }
    if dump.samples == 0 {
        draft.origin.gaps.clear();
    }
    Ok(draft.finish())
}
