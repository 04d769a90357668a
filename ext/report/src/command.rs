//! What Ruby asks for, and what it gets back.

use serde::Deserialize;

use crate::input::{Input, Progress};
use crate::{Result, convert, diff, html, listing, suite, summary, text, top};

#[derive(Debug, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    Top { query: top::Query, format: Format },
    Source { query: listing::Query, format: Format },
    Diff { query: diff::Query, format: Format, flame_graph: bool },
    Summary { query: summary::Query, format: Format },
    Report { query: html::Query },
    Suite { query: suite::Query },
    Convert { query: convert::Query },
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
    /// A difference passed its threshold.
    pub failed: bool,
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
            (Self::Source { query, format }, [input]) => {
                let listing = listing::listing(input, query, progress)?;
                Ok(Answer::of(&listing, *format, || listing.to_text()))
            }
            (Self::Diff { query, format, flame_graph }, [before, after]) => {
                let sides = diff::read([before, after], query, progress)?;
                let diff = diff::diff(&sides, query);
                let file = if *flame_graph { html::difference(&sides, &diff).into() } else { Vec::new() };
                let failed = !diff.failures.is_empty();
                Ok(Answer { file, failed, ..Answer::of(&diff, *format, || diff.to_text()) })
            }
            (Self::Summary { query, format }, [input]) => {
                let summary = summary::summary(input, query, progress)?;
                Ok(Answer::of(&summary, *format, || summary.to_text(query)))
            }
            (Self::Report { query }, [input]) => {
                Ok(Answer { file: html::report(input, query, progress)?.into(), ..Answer::default() })
            }
            (Self::Suite { query }, [input]) => {
                let (page, ending) = suite::ending(input, query, progress)?;
                Ok(Answer { file: page.into(), ..Answer::of(&ending, Format::Data, String::new) })
            }
            (Self::Convert { query }, [input]) => {
                Ok(Answer { file: convert::convert(input, query, progress)?, ..Answer::default() })
            }
            _ => Err(crate::Error::new("wrong number of inputs")),
        }
    }
}
