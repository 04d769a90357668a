//! Puts the page together from its data and the files in `ext/report/page`.

use std::cell::LazyCell;

use serde_json::Value;

use super::calls::{Calls, PackedCalls};
use super::packed::Packed;
use crate::text::json_in_page;

/// It leaves room for the layout of the packed data, under a limit of 10 MB.
const MAX_BYTES: usize = 9_950_000;

macro_rules! scripts {
    ($($name:literal)*) => { concat!($(include_str!(concat!("../../page/", $name, ".js"))),*) };
}

const PAGE: &str = include_str!("../../page/page.html");
const STYLE: &str = include_str!("../../page/style.css");
/// Each comes after those that it imports.
const MODULES: &str = scripts!(
    "data" "format" "dom" "table" "bars" "address" "links" "surface" "header"
    "stacks" "outline" "tree" "zoom" "search" "method_costs" "label_costs"
    "slowest" "controls" "findings" "breakdown" "memory_cards" "memory_chart" "source" "flame" "flame_colours" "lanes"
    "summary_view" "changes_view" "flame_view" "timeline_view" "methods_view" "requests_view" "breakdown_views"
    "memory_view" "main"
);

/// The modules as one. That takes no bundler, as long as no two declare the same name and none renames an import.
fn script() -> String {
    let mut pieces = MODULES.split("\nimport ");
    let first = pieces.next().into_iter();
    let others = pieces.filter_map(|piece| Some(piece.split_once(';')?.1));
    first.chain(others).collect::<String>().replace("\nexport ", "\n")
}

/// The call tree gets the room that the rest leaves. `report` is asked for last, as it may have to wait.
pub fn document(packed: &Packed, calls: Calls, report: impl FnOnce() -> Value) -> String {
    let page = PAGE.replacen("/*STYLE*/", STYLE, 1).replacen("/*SCRIPT*/", &script(), 1);
    let report = LazyCell::new(|| json_in_page(&report()));
    let PackedCalls { names, layout, text } =
        calls.pack(packed, |bytes| bytes + page.len() + report.len() <= MAX_BYTES);
    let data = format!("{{\"layout\":{layout},\"calls\":{names},\"report\":{}}}", *report);
    page.replacen("/*PACKED*/", &text, 1).replacen("/*DATA*/", &data, 1)
}
