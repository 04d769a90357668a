//! What Ruby asks for, and what it gets back.

use serde::Deserialize;

use crate::input::{Input, Progress};
use crate::{Result, text, top};

#[derive(Debug, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    Top { query: top::Query, format: Format },
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Text,
    Json,
    Data,
}

#[derive(Debug, Default)]
pub struct Answer {
    /// For standard output.
    pub text: String,
    /// For an output file.
    pub file: Vec<u8>,
    pub data: serde_json::Value,
}

impl Answer {
    fn of(result: &impl serde::Serialize, format: Format, to_text: impl FnOnce() -> String) -> Self {
        match format {
            Format::Text => Self { text: to_text(), ..Self::default() },
            Format::Json => Self { text: text::json(result), ..Self::default() },
            Format::Data => Self { data: serde_json::to_value(result).unwrap_or_default(), ..Self::default() },
        }
    }
}

impl Command {
    /// A diff takes two inputs and the others one.
    pub fn run(&self, inputs: &[Input], progress: &Progress) -> Result<Answer> {
        match (self, inputs) {
            (Self::Top { query, format }, [input]) => {
                let top = top::top(input, query, progress)?;
                Ok(Answer::of(&top, *format, || top.to_text(&query.by)))
            }
            _ => Err(crate::Error::new("wrong number of inputs")),
        }
    }
}
