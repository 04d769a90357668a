//! What a sample stands for in each of stackprof's modes.

use profile::names::types;
use profile::origin::Gap;
use profile::{ValueType, Values};

use super::dump::Dump;
use crate::draft::Draft;
use crate::error::{Error, Result};

/// The longest tick that Linux can have. A timer on CPU time fires at most once in each.
const LONGEST_TICK_NS: i64 = 10_000_000;

/// Each has its interval, in nanoseconds or in objects.
#[derive(Clone, Copy)]
pub enum Mode {
    Cpu(i64),
    Wall(i64),
    Object(i64),
    Custom,
}

impl Mode {
    pub fn of(dump: &Dump) -> Result<Self> {
        let interval = || match dump.interval {
            Some(interval @ 1..) => Ok(i64::from(interval)),
            _ => Err(Error::invalid("it has no interval")),
        };
        match &*dump.mode {
            "cpu" => Ok(Self::Cpu(interval()? * 1_000)),
            "wall" => Ok(Self::Wall(interval()? * 1_000)),
            "object" => Ok(Self::Object(interval()?)),
            "custom" => Ok(Self::Custom),
            other => Err(Error::invalid(format!("the mode {other:?} is not cpu, wall, object or custom"))),
        }
    }

    /// Its first type is the count that stackprof prints.
    pub fn draft(self) -> Draft {
        let (types, period): (&[_], _) = match self {
            Self::Cpu(ns) => (&[types::CPU_SAMPLES, types::CPU_TIME], Some((types::CPU_TIME, ns))),
            Self::Wall(ns) => (&[types::WALL_SAMPLES, types::WALL_TIME], Some((types::WALL_TIME, ns))),
            Self::Object(1) => {
                (&[types::ALLOC_SAMPLES, types::ALLOC_SAMPLES_UNSCALED], Some((types::ALLOC_SAMPLES, 1)))
            }
            Self::Object(objects) => {
                (&[types::ALLOC_SAMPLES_UNSCALED, types::ALLOC_SAMPLES], Some((types::ALLOC_SAMPLES, objects)))
            }
            Self::Custom => (&[types::SAMPLES], None),
        };
        let mut draft = Draft::new(types);
        draft.period = period.map(|(kind, size)| (ValueType::new(kind), size));
        draft.origin.gaps.extend(matches!(self, Self::Cpu(..LONGEST_TICK_NS)).then_some(Gap::CpuClock));
        draft
    }

    /// `elapsed_ns` is the time that the samples took by the clock, if the dump has that.
    pub fn values(self, samples: u64, elapsed_ns: Option<i64>) -> Values {
        let samples = i64::try_from(samples).unwrap_or(i64::MAX);
        match (self, elapsed_ns) {
            (Self::Wall(_), Some(ns)) => [samples, ns][..].into(),
            (Self::Cpu(each) | Self::Wall(each) | Self::Object(each), _) => {
                [samples, samples.saturating_mul(each)][..].into()
            }
            (Self::Custom, _) => [samples][..].into(),
        }
    }
}
