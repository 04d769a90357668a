//! The settings of one recording, as the sources read them.

use serde::Deserialize;
use serde_json::{Map, Value};

/// The rows of `Table::SAMPLING` in `lib/datadog_profiling/settings/table.rb`, by their keywords. Ruby has checked
/// each value, so asking for a row that is not there, or for the wrong type, is a mistake in the source and panics.
#[derive(Clone, Deserialize)]
pub struct Settings(Map<String, Value>);

impl Settings {
    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name).and_then(Value::as_bool).unwrap_or_else(|| panic!("no setting {name} is true or false"))
    }

    pub fn set_flag(&mut self, name: &str, is_on: bool) {
        *self.0.get_mut(name).unwrap_or_else(|| panic!("there is no setting {name}")) = is_on.into();
    }

    pub fn number(&self, name: &str) -> f64 {
        self.0.get(name).and_then(Value::as_f64).unwrap_or_else(|| panic!("no setting {name} is a number"))
    }
}
