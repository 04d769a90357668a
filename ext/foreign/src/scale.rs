//! Turns the decimal numbers of a file into the whole ones of a profile.

use crate::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Scale {
    pub unit: &'static str,
    factor: f64,
}

impl Scale {
    pub const BYTES: Self = Self { unit: "bytes", factor: 1.0 };
    pub const MICROSECONDS: Self = Self::of_time(1e3);
    pub const MILLISECONDS: Self = Self::of_time(1e6);

    pub const fn of_time(nanoseconds: f64) -> Self {
        Self { unit: "nanoseconds", factor: nanoseconds }
    }

    /// For numbers without a unit. If some have fractions, rounding each would spoil the sums.
    pub fn of_counts(has_fractions: bool) -> Self {
        if has_fractions { Self { unit: "thousandths", factor: 1e3 } } else { Self { unit: "count", factor: 1.0 } }
    }

    pub fn whole(self, number: f64) -> Result<i64> {
        let scaled = (number * self.factor).round();
        if !(0.0..i64::MAX as f64).contains(&scaled) {
            return Err(Error::invalid(format!("the amount {number:e} is negative or too large")));
        }
        Ok(scaled as i64)
    }
}
