//! Gives the crate `cfg` flags for the Ruby that it is built against, such as `ruby_gte_3_3`, and for the system:
//!
//! - `linux`: the calls and files that only Linux has may be used.
//! - `known_machine`: also, the processor is one whose registers, relocations and VM layouts are known.

use std::env::var;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rb_sys_env::activate()?;
    let linux = var("CARGO_CFG_TARGET_OS")? == "linux" && var("CARGO_FEATURE_PORTABLE").is_err();
    let is_known = ["x86_64", "aarch64"].contains(&&*var("CARGO_CFG_TARGET_ARCH")?)
        && var("CARGO_CFG_TARGET_POINTER_WIDTH")? == "64"
        && var("CARGO_CFG_TARGET_ENDIAN")? == "little";
    for (name, holds) in [("linux", linux), ("known_machine", linux && is_known)] {
        println!("cargo::rustc-check-cfg=cfg({name})");
        if holds {
            println!("cargo::rustc-cfg={name}");
        }
    }
    Ok(())
}
