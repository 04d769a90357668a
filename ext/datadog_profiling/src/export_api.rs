//! The `export` crate, as methods of `Native`.

use magnus::{Error, RModule, Ruby};

pub fn define(_ruby: &Ruby, _native: RModule) -> Result<(), Error> {
    Ok(())
}
