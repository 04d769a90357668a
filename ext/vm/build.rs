//! Gives the crate `cfg` flags for the Ruby that it is built against, such as `ruby_gte_3_3`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    rb_sys_env::activate()?;
    Ok(())
}
