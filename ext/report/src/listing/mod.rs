//! The source of methods, with the cost beside each line.

mod costs;
mod extent;
mod files;
mod page;
mod pattern;
mod reading;
mod text;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use self::costs::{Cost, Costs};
use self::files::Files;
pub use self::page::for_page;
use self::pattern::Pattern;
use crate::Result;
use crate::caveats::{NO_FILES, Shown, caveats, lacks_app};
use crate::filter::Selection;
use crate::input::{Input, Progress};
use crate::merge::Merged;
use crate::text::short;
use crate::translate::Keep;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Query {
    pub selection: Selection,
    pub pattern: String,
    pub r#type: Option<String>,
    pub app: bool,
    /// How many methods.
    pub limit: Option<usize>,
    /// Where the application's files are on this machine.
    pub source_root: Option<String>,
}

#[derive(Serialize)]
struct Line {
    /// Absent for the cost whose line is not known.
    line: Option<i32>,
    /// Absent where the file is missing, or lacks the line.
    text: Option<String>,
    #[serde(flatten)]
    cost: Cost,
}

#[derive(Serialize)]
struct Method {
    name: String,
    file: String,
    #[serde(flatten)]
    cost: Cost,
    /// Why its file is not shown, or may not be the one that was profiled.
    warning: Option<String>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Listing {
    r#type: String,
    unit: String,
    /// Of all selected samples, whatever the pattern.
    total: i64,
    files: u64,
    duration_ns: i64,
    methods: Vec<Method>,
    omitted_methods: usize,
    /// Why no method is listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    /// What another profiler's files lack.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    caveats: Vec<String>,
}

/// All that a pattern can find a method by.
fn names<'a>(method: &'a costs::Method) -> impl Iterator<Item = &'a str> {
    [method.name, method.path].into_iter().chain(method.parts.keys().map(|(name, _)| *name))
}

fn why_none(costs: &Costs, pattern: &Pattern, query: &Query) -> String {
    let (typed, whose) = (short(&query.pattern), if query.app { " of the application" } else { "" });
    match costs.sourceless.iter().find(|name| pattern.matches(name)) {
        Some(name) => format!(
            "{} has no Ruby source. `top --app --by line --focus PATTERN` lists the lines that lead to it.",
            short(name)
        ),
        None => {
            format!("No method{whose} that has a cost matches `{typed}`, by its name or by its file as `top` shows it.")
        }
    }
}

pub fn listing(input: &Input, query: &Query, progress: &Progress) -> Result<Listing> {
    let mut merged = Merged::read(input, &query.selection, Keep::Only(&[]), progress)?;
    let column = merged.column(query.r#type.as_deref())?;
    merged.narrow(column, progress);
    let costs = Costs::of_column(&merged, column, query.app);
    let all_names = costs.methods.iter().flat_map(names).chain(costs.sourceless.iter().copied());
    let pattern = Pattern::new(&query.pattern, all_names)?;
    let matched: Vec<_> = costs.methods.iter().filter(|method| names(method).any(|it| pattern.matches(it))).collect();

    let (files, mut found) = (Files::new(&merged, &costs, query.source_root.as_deref()), HashMap::default());
    let methods = matched.iter().take(query.limit.unwrap_or(usize::MAX)).map(|method| {
        let file = found.entry(method.path).or_insert_with(|| files.find(method.path));
        let text = file.lines.as_deref().unwrap_or_default();
        let lines = extent::shown(method, text).into_iter().map(|number| Line {
            line: Some(number),
            text: extent::line(text, number).map(String::from),
            cost: costs.lines.get(&(method.path, number)).copied().unwrap_or(Cost::NONE),
        });
        let unknown = method.without_line.map(|cost| Line { line: None, text: None, cost });
        let (name, path, lines) = (method.name.into(), method.path.into(), lines.chain(unknown).collect());
        Method { name, file: path, cost: method.cost, warning: file.warning.clone(), lines }
    });
    let methods: Vec<_> = methods.collect();
    let kind = merged.tables.sample_types[column].clone();
    let mut caveats = caveats(&merged, Shown { kind: Some(&kind.name), has_lines: true });
    caveats.extend((lacks_app(&merged) && (query.app || matched.is_empty())).then(|| NO_FILES.into()));
    Ok(Listing {
        r#type: kind.name,
        unit: kind.unit,
        total: merged.total(column),
        files: merged.run.files,
        duration_ns: merged.run.duration_ns(),
        omitted_methods: matched.len() - methods.len(),
        note: matched.is_empty().then(|| why_none(&costs, &pattern, query)),
        methods,
        caveats,
    })
}
