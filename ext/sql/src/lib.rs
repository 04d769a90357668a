//! Takes the values and comments out of an SQL statement, so that it can be stored and counted with its like.
//!
//! It does not parse, so it takes any statement. Where it cannot be sure where a value ends, it drops the rest.

#![forbid(unsafe_code)]

mod lexer;
mod outline;
mod shape;
#[cfg(test)]
mod tests;

pub use lexer::Dialect;
pub use outline::outline;
pub use shape::shape;
