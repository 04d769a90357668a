//! The source that goes into a page, which works out the costs beside it by itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::costs::{Costs, Method};
use super::extent::{line, shown};
use super::files::{Files, Found};
use crate::merge::Merged;

#[derive(Debug, Serialize)]
pub struct File {
    pub path: String,
    pub warning: Option<String>,
    /// It was not found, or was not read.
    pub is_missing: bool,
    /// Only those that some method shows, so a method's range can have gaps.
    pub lines: Vec<(i32, String)>,
    /// The name, the first line and the last. A block has the range of its method, and it is 0 to 0 if none is known.
    pub methods: Vec<(String, i32, i32)>,
}

fn file(path: &str, methods: &[&Method], Found { lines, warning }: Found) -> File {
    let text = lines.as_deref().unwrap_or_default();
    let (mut numbers, mut ranges) = (BTreeSet::new(), BTreeMap::new());
    for method in methods {
        let own = shown(method, text);
        let [first, last] = [own.first(), own.last()].map(|number| number.copied().unwrap_or(0));
        ranges.extend(method.parts.keys().map(|&(name, _)| (name, (name.to_string(), first, last))));
        numbers.extend(own);
    }
    File {
        path: path.into(),
        warning,
        is_missing: lines.is_none(),
        lines: numbers.into_iter().filter_map(|number| Some((number, line(text, number)?.into()))).collect(),
        methods: ranges.into_values().collect(),
    }
}

/// The application's files and then those of gems, the costliest first, for as long as their JSON fits `max_bytes`.
pub fn for_page(merged: &Merged, root: Option<&str>, max_bytes: usize) -> Vec<File> {
    let costs = Costs::of_all_columns(merged);
    let files = Files::new(merged, &costs, root);
    let mut by_path = BTreeMap::<_, Vec<_>>::new();
    costs.methods.iter().for_each(|method| by_path.entry(method.path).or_default().push(method));
    let mut ranked: Vec<_> = by_path.into_iter().collect();
    ranked.sort_by_key(|(path, methods)| {
        let own = methods.iter().fold(0_i64, |sum, method| sum.saturating_add(method.cost.own));
        Reverse((files.is_app(path), methods[0].cost.total.unwrap_or(0).max(own)))
    });
    // The list has two brackets, and one comma fewer than it has files.
    let mut size = 1_usize;
    let fits = |file: &File| {
        size += crate::text::json_in_page(file).len() + 1;
        size <= max_bytes
    };
    ranked.into_iter().map(|(path, methods)| file(path, &methods, files.find(path))).take_while(fits).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::filter::Selection;
    use crate::input::{Input, Progress};
    use crate::translate::Keep;

    #[test]
    fn has_the_application_first_and_stops_at_the_limit() {
        let root = std::env::temp_dir().join(format!("report-page-source-{}", std::process::id()));
        std::fs::create_dir_all(&root).unwrap();
        std::fs::write(root.join("a.rb"), "def idle = 1\ndef pay\n  each do\n    add\n  end\nend\n").unwrap();
        std::fs::write(root.join("master.key"), "secret").unwrap();
        let stacks = "call - /none/gems/rack-3.1.0/rack.rb:7 90\nkey - master.key:1 1\n\
                      pay - a.rb:3;block in pay - a.rb:4 5\n";
        let input = Input::Bytes(stacks.into());
        let merged = Merged::read(&input, &Selection::default(), Keep::Only(&[]), &Progress::default()).unwrap();
        let page = |max_bytes| serde_json::to_value(for_page(&merged, root.to_str(), max_bytes)).unwrap();
        let all = page(usize::MAX);
        let size = all.to_string().len();
        let counts = [size, size - 1, 0].map(|max_bytes| page(max_bytes).as_array().unwrap().len());
        std::fs::remove_dir_all(&root).unwrap();

        let missing = |path, warning, method| json!({ "path": path, "warning": warning, "is_missing": true, "lines": [], "methods": [method] });
        let expected = json!([
            {
                "path": "a.rb", "warning": null, "is_missing": false,
                "lines": [[2, "def pay"], [3, "  each do"], [4, "    add"], [5, "  end"], [6, "end"]],
                "methods": [["block in pay", 2, 6], ["pay", 2, 6]],
            },
            missing("master.key", "master.key is neither Ruby nor a template, so its source is not shown.", json!(["key", 1, 1])),
            missing("rack/rack.rb", "rack/rack.rb was not found at /none/gems/rack-3.1.0/rack.rb.", json!(["call", 7, 7])),
        ]);
        assert_eq!(all, expected);
        assert_eq!(counts, [3, 2, 0]);
    }
}
