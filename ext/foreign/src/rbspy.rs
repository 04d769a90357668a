//! Mends the profiles of rbspy, and of Pyroscope, whose Ruby agent is built on it.
//!
//! rbspy gives every C function the file `(unknown)`, which would pass for a file of the application. Pyroscope's agent
//! cuts the folder off the files of Ruby's library, and its server puts each function's file in front of its name.

use foldhash::{HashMap, HashSet};
use profile::names::placeholders;
use profile::{Label, LabelValue, LocationId, Profile, StackId, StringId};

use crate::draft::Draft;
use crate::error::Result;
use crate::frame::{Frame, cut};

/// The files and folders at the top of Ruby's library, in the releases that rbspy reads.
const STANDARD_LIBRARY: &str = "\
    English base64 benchmark bigdecimal bundled_gems bundler cgi csv date delegate did_you_mean digest drb erb \
    error_highlight fiddle fileutils find forwardable ipaddr irb json logger monitor mutex_m net objspace observer \
    open-uri open3 openssl optparse ostruct pathname pp prettyprint prism pstore psych racc random rdoc reline \
    resolv ripper rubygems securerandom set shellwords singleton socket syntax_suggest tempfile time timeout tmpdir \
    tsort unicode_normalize uri weakref yaml";

fn frame(profile: &Profile, location: LocationId) -> Frame<'_> {
    let function = profile.function_at(location);
    let (name, file) = (cut(profile.string(function.name)), cut(profile.string(function.file)));
    let line = profile.locations[location.index()].line.into();
    // The server's spellings are `file name` and, in its older releases, `file:line - name`.
    match name.strip_prefix(file) {
        _ if file.is_empty() => Frame::spelled(name),
        Some(rest) if rest.starts_with(':') => Frame::new(Frame::spelled(name).name, file, line),
        Some(rest) if rest.starts_with(' ') && rest != " [c function]" => Frame::new(&rest[1..], file, line),
        _ => Frame::new(name, file, line),
    }
}

fn is_of_rbspy(profile: &Profile) -> bool {
    let has_its_names = || {
        let mut names = profile.strings.iter();
        names.any(|text| text.contains("[c function]") || text.contains(".rb ") || text.contains(".rb:"))
    };
    let is_its_own = |location| {
        let (frame, name) = (frame(profile, location), cut(profile.string(profile.function_at(location).name)));
        frame.is_c_function_of_rbspy()
            || (frame.name != name && name.starts_with(frame.file) && frame.file.ends_with(".rb"))
    };
    profile.metadata.is_none() && has_its_names() && (0..profile.locations.len() as u32).map(LocationId).any(is_its_own)
}

/// Any other pprof is returned as it is.
pub fn mend(from: Profile) -> Result<Profile> {
    if !is_of_rbspy(&from) {
        return Ok(from);
    }
    let types: Vec<_> = from.sample_types.iter().map(|kind| (&*kind.name, &*kind.unit)).collect();
    let mut draft = Draft::new(&types);
    (draft.start_ns, draft.duration_ns, draft.period) = (from.start_ns, from.duration_ns, from.period.clone());

    let (mut callees, mut stacks) = (HashMap::default(), vec![StackId::EMPTY]);
    for node in &from.stacks[1..] {
        let callee = *callees.entry(node.location).or_insert_with(|| draft.callee(frame(&from, node.location)));
        stacks.push(draft.call(stacks[node.parent.index()], callee)?);
    }
    let mut strings = HashMap::default();
    let label_sets = from.label_sets.iter().map(|set| {
        let mut copy = |id| *strings.entry(id).or_insert_with(|| draft.builder.string(from.string(id)));
        let labels = set.iter().map(|label| match label.value {
            LabelValue::Text(text) => Label { key: copy(label.key), value: LabelValue::Text(copy(text)) },
            value @ LabelValue::Number(_) => Label { key: copy(label.key), value },
        });
        let labels: Vec<_> = labels.collect();
        draft.builder.label_set(&labels)
    });
    let label_sets: Vec<_> = label_sets.collect();
    for sample in &from.samples {
        let mut stack = stacks[sample.stack.index()];
        if stack == StackId::EMPTY && sample.stack != StackId::EMPTY {
            let native = draft.callee(Frame::new(placeholders::IN_NATIVE_CODE, "", 0));
            stack = draft.call(stack, native)?;
        }
        draft.add(stack, label_sets[sample.labels.index()], sample.end_timestamp_ns, sample.values.clone())?;
    }
    let mut profile = draft.finish();
    mark_standard_library(&mut profile);
    Ok(profile)
}

/// Spells a file such as `net/http.rb` as vernier would. The script that was run stays the application's, whatever it is
/// called.
pub fn mark_standard_library(profile: &mut Profile) {
    let library: HashSet<_> = STANDARD_LIBRARY.split(' ').collect();
    let mains = profile.functions.iter().filter(|function| profile.string(function.name) == "<main>");
    let scripts: HashSet<StringId> = mains.map(|function| function.file).collect();
    let mut marked = HashMap::default();
    for function in profile.functions.iter_mut().filter(|function| !scripts.contains(&function.file)) {
        function.file = *marked.entry(function.file).or_insert_with(|| {
            let file = &profile.strings[function.file.index()];
            if !file
                .strip_suffix(".rb")
                .and_then(|path| path.split('/').next())
                .is_some_and(|top| library.contains(top))
            {
                return function.file;
            }
            profile.strings.push(format!("rubylib::{file}"));
            StringId(profile.strings.len() as u32 - 1)
        });
    }
}
