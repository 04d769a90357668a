//! A profile under construction, which gives other profilers' frames the form that ours have.

use profile::metadata::{Audit, FORMAT, Metadata, Process};
use profile::names::placeholders;
use profile::origin::{Gap, Origin};
use profile::{Function, FunctionId, LabelSetId, Location, Profile, ProfileBuilder};
use profile::{Sample, StackId, StringId, ValueType, Values};

use crate::app_root;
use crate::error::{Error, Result};
use crate::frame::Frame;

/// For the samples, and for the nodes of the tree of stacks.
pub const MAX_ENTRIES: usize = 1 << 24;
/// A first line of 0 would make it a C method.
const NO_FIRST_LINE: i32 = -1;

/// A frame whose names have been looked up.
#[derive(Clone, Copy)]
pub enum Callee {
    Code(FunctionId, i32),
    /// It takes the file and the line of its caller.
    CMethod(StringId),
    /// It could be any C function, so as in rbspy's own summary it counts as its caller.
    UnnamedC,
}

fn line_number(line: i64) -> i32 {
    i32::try_from(line).unwrap_or(0).max(0)
}

impl Callee {
    pub fn at(self, line: i64) -> Self {
        match self {
            Self::Code(function, _) => Self::Code(function, line_number(line)),
            other => other,
        }
    }
}

pub struct Draft {
    pub builder: ProfileBuilder,
    pub origin: Origin,
    pub pid: u32,
    pub start_ns: i64,
    pub duration_ns: i64,
    /// What one sample stands for.
    pub period: Option<(ValueType, i64)>,
}

impl Draft {
    /// The first type is the default.
    pub fn new(types: &[(&str, &str)]) -> Self {
        let builder = ProfileBuilder::new(types.iter().copied().map(ValueType::new).collect());
        Self { builder, origin: Origin::default(), pid: 0, start_ns: 0, duration_ns: 0, period: None }
    }

    pub fn callee(&mut self, frame: Frame) -> Callee {
        if frame.is_unnamed_c_function() {
            self.origin.gaps.insert(Gap::NamesOfCFunctions);
            return Callee::UnnamedC;
        }
        let name = self.builder.string(if frame.name.is_empty() { "(no name)" } else { frame.name });
        if frame.is_c_method() {
            return Callee::CMethod(name);
        }
        let start_line = Some(line_number(frame.first_line)).filter(|&line| line > 0).unwrap_or(NO_FIRST_LINE);
        let function = Function { name, file: self.builder.string(frame.file), start_line };
        Callee::Code(self.builder.function(function), line_number(frame.line))
    }

    /// The stack that has one more frame.
    pub fn call(&mut self, caller: StackId, callee: Callee) -> Result<StackId> {
        let tables = self.builder.profile();
        if tables.stacks.len() >= MAX_ENTRIES {
            return Err(Error::refused(format!("has more than {MAX_ENTRIES} distinct frames in its stacks")));
        }
        let location = match callee {
            Callee::Code(function, line) => Location { function, line },
            Callee::CMethod(name) => {
                let site = tables.stacks[caller.index()].location;
                let (file, line) = (tables.function_at(site).file, tables.locations[site.index()].line);
                Location { function: self.builder.function(Function { name, file, start_line: 0 }), line }
            }
            Callee::UnnamedC => return Ok(caller),
        };
        let location = self.builder.location(location);
        Ok(self.builder.stack(caller, location))
    }

    /// The frames are given root first.
    pub fn stack(&mut self, callees: impl IntoIterator<Item = Result<Callee>>) -> Result<StackId> {
        let (mut stack, mut has_frames) = (StackId::EMPTY, false);
        for callee in callees {
            (stack, has_frames) = (self.call(stack, callee?)?, true);
        }
        if has_frames && stack == StackId::EMPTY {
            let native = self.callee(Frame::new(placeholders::IN_NATIVE_CODE, "", 0));
            return self.call(stack, native);
        }
        Ok(stack)
    }

    pub fn labels(&mut self, pairs: &[(&str, &str)]) -> LabelSetId {
        let labels: Vec<_> = pairs.iter().map(|(key, value)| self.builder.text_label(key, value)).collect();
        self.builder.label_set(&labels)
    }

    pub fn add(&mut self, stack: StackId, labels: LabelSetId, end_timestamp_ns: i64, values: Values) -> Result<()> {
        if self.builder.profile().samples.len() >= MAX_ENTRIES {
            return Err(Error::refused(format!("has more than {MAX_ENTRIES} samples")));
        }
        if values.iter().any(|&value| value != 0) {
            self.builder.add(Sample { stack, labels, end_timestamp_ns, values });
        }
        Ok(())
    }

    pub fn finish(self) -> Profile {
        let runtime_id = if self.pid == 0 { String::new() } else { self.pid.to_string() };
        let app_root = app_root::of(self.builder.profile()).into();
        let metadata = Metadata {
            format: FORMAT,
            process: Process { pid: self.pid, runtime_id, app_root, ..Process::default() },
            audit: Audit { origin: Some(Box::new(self.origin)), ..Audit::default() },
            ..Metadata::default()
        };
        let Self { start_ns, duration_ns, period, .. } = self;
        Profile { start_ns, duration_ns, period, metadata: Some(metadata), ..self.builder.finish() }
    }
}
