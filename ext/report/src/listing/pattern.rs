//! Matches what the user typed, which is a regular expression or a plain name such as `Order#paid?` or `Foo#[]`.

use regex_lite::Regex;

use crate::{Error, Result};

pub enum Pattern<'a> {
    Plain(&'a str),
    Regex(Regex),
}

impl<'a> Pattern<'a> {
    /// It is plain if it reads otherwise as a regular expression, and some name has it to the letter.
    pub fn new<'n>(typed: &'a str, mut names: impl Iterator<Item = &'n str>) -> Result<Self> {
        // A shell completes a path in this way.
        let typed = typed.strip_prefix("./").unwrap_or(typed);
        let is_special = typed.contains(['?', '+', '*', '|', '^', '$', '[', '(']);
        let is_name = typed.contains(char::is_alphanumeric) && is_special;
        let is_known = names.any(|name| name.contains(typed));
        match Regex::new(typed) {
            Ok(regex) if !(is_name && is_known) => Ok(Self::Regex(regex)),
            Err(error) if !is_known && !typed.ends_with("[]") && !typed.ends_with("[]=") => {
                Err(Error::new(format!("bad pattern /{typed}/: {error}")))
            }
            _ => Ok(Self::Plain(typed)),
        }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Plain(text) => name.contains(text),
            Self::Regex(regex) => regex.is_match(name),
        }
    }
}
