//! The `export` crate, as methods of `Native`.

use magnus::{Error, Object, RModule, Ruby, Value, function};

use super::calls::gvl;
use crate::plain_data;

pub fn define(_ruby: &Ruby, native: RModule) -> Result<(), Error> {
    native.define_singleton_method("hostname", function!(export::hostname, 0))?;
    native.define_singleton_method("listens?", function!(|address: String| export::listens(&address), 1))?;
    native.define_singleton_method("probe_destinations", function!(probe_destinations, 1))
}

fn probe_destinations(ruby: &Ruby, config: Value) -> Result<Value, Error> {
    let config = plain_data::from_ruby(ruby, config)?;
    plain_data::to_ruby(ruby, &vm::blocking::without_gvl(&gvl(ruby), || export::probe(config)))
}
