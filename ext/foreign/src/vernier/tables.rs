//! The Firefox Profiler's processed format, as far as vernier fills it. A table is a list for each column, and times are
//! in milliseconds.

use profile::StackId;
use serde::Deserialize;

use crate::draft::Draft;
use crate::error::{Error, Result, entry};
use crate::frame::Frame;

#[derive(Deserialize)]
pub struct File {
    pub meta: Meta,
    pub threads: Vec<Thread>,
    /// The Firefox Profiler moves the strings here when it saves a profile again.
    pub shared: Option<Shared>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    #[serde(default)]
    pub start_time: f64,
    #[serde(default)]
    pub categories: Vec<Category>,
}

#[derive(Deserialize)]
pub struct Category {
    pub name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shared {
    pub string_array: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub name: Option<String>,
    /// These two can be numbers or text.
    #[serde(default)]
    pub pid: serde_json::Value,
    #[serde(default)]
    pub tid: serde_json::Value,
    pub register_time: Option<f64>,
    pub samples: Samples,
    pub js_allocations: Option<Samples>,
    pub markers: Option<Markers>,
    stack_table: Stacks,
    frame_table: Frames,
    func_table: Functions,
    pub string_array: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Samples {
    pub stack: Vec<Option<usize>>,
    #[serde(default)]
    pub time: Vec<f64>,
    /// The Firefox Profiler saves these in place of the times.
    #[serde(default)]
    pub time_deltas: Vec<f64>,
    weight: Option<Vec<u64>>,
    pub weight_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Markers {
    pub name: Vec<usize>,
    pub start_time: Vec<Option<f64>>,
    pub end_time: Vec<Option<f64>>,
}

#[derive(Deserialize)]
struct Stacks {
    frame: Vec<usize>,
    prefix: Vec<Option<usize>>,
    #[serde(default)]
    category: Vec<Option<usize>>,
}

#[derive(Deserialize)]
struct Frames {
    func: Vec<usize>,
    line: Vec<Option<i64>>,
    #[serde(default)]
    category: Vec<Option<usize>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Functions {
    name: Vec<usize>,
    file_name: Vec<Option<usize>>,
    line_number: Vec<Option<i64>>,
}

impl Samples {
    pub fn weight(&self, sample: usize) -> Result<i64> {
        let weight = self.weight.as_ref().map_or(Ok(&1), |weights| entry(weights, sample, "the weight of sample"))?;
        Ok(i64::try_from(*weight).unwrap_or(i64::MAX))
    }
}

impl Thread {
    /// Each row of its table of stacks, with its category.
    pub fn stacks(&self, strings: &[String], draft: &mut Draft) -> Result<Vec<(StackId, Option<usize>)>> {
        let (table, frames, functions) = (&self.stack_table, &self.frame_table, &self.func_table);
        let string = |index| entry(strings, index, "string").map(String::as_str);
        let callees = functions.name.iter().enumerate().map(|(at, &name)| {
            let file = entry(&functions.file_name, at, "the file of function")?.map_or(Ok(""), string)?;
            let first_line = entry(&functions.line_number, at, "the line of function")?.unwrap_or(0);
            Ok(draft.callee(Frame { first_line, ..Frame::new(string(name)?, file, 0) }))
        });
        let callees = callees.collect::<Result<Vec<_>>>()?;

        let mut stacks = Vec::<(StackId, Option<usize>)>::new();
        for (at, &frame) in table.frame.iter().enumerate() {
            let caller = match *entry(&table.prefix, at, "the caller of stack")? {
                Some(prefix) if prefix >= at => {
                    return Err(Error::invalid(format!("stack {at} comes before its caller")));
                }
                Some(prefix) => stacks[prefix].0,
                None => StackId::EMPTY,
            };
            let callee = entry(&callees, *entry(&frames.func, frame, "frame")?, "function")?;
            let line = entry(&frames.line, frame, "the line of frame")?.unwrap_or(0);
            let category = table.category.get(at).or(frames.category.get(frame)).copied().flatten();
            stacks.push((draft.call(caller, callee.at(line))?, category));
        }
        Ok(stacks)
    }
}
