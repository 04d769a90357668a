//! The answer of `source`, for the terminal.

use foldhash::HashSet;

use super::{Listing, Method};
use crate::text::{amount, counted, extent, percent, printable, short, table};

const TAB: &str = "    ";

impl Listing {
    fn rows(&self, method: &Method) -> String {
        let cell = |value: Option<i64>| match value {
            None => "?".into(),
            Some(0) => String::new(),
            Some(value) => amount(value as f64, &self.unit),
        };
        let mut cells = vec![["self", "total", "line"].map(String::from).to_vec()];
        let mut before = None;
        for row in &method.lines {
            if row.text.is_some() && before.zip(row.line).is_some_and(|(before, line)| line - before > 1) {
                cells.push(["", "", "..."].map(String::from).to_vec());
            }
            before = row.line;
            let (number, text) = match row.line {
                Some(line) => (line.to_string(), row.text.as_deref().unwrap_or_default().replace('\t', TAB)),
                None => ("?".into(), "(the line is unknown, as in code that YJIT has compiled)".into()),
            };
            cells.push(vec![cell(Some(row.cost.own)), cell(row.cost.total), number, text]);
        }
        table(&cells, 3)
    }

    fn heading(&self, Method { name, file, cost, .. }: &Method) -> String {
        let figure = |title: &str, value: i64| {
            format!("{title} {} ({})", amount(value as f64, &self.unit), percent(value as f64, self.total as f64))
        };
        let total = cost.total.map(|total| format!(", {}", figure("total", total))).unwrap_or_default();
        format!("{}  {}  {}{total}", short(name), short(file), figure("self", cost.own))
    }

    pub fn to_text(&self) -> String {
        let line = |text: &str| format!("{}\n", printable(text));
        let (total, extent) = (amount(self.total as f64, &self.unit), extent(self.files, self.duration_ns));
        let mut parts = vec![line(&format!("{}: {total} in {extent}", self.r#type))];
        let mut warned = HashSet::default();
        for method in &self.methods {
            let warning = method.warning.as_ref().filter(|_| warned.insert(&method.file));
            let warning = warning.map(|warning| line(&format!("Warning: {warning}"))).unwrap_or_default();
            parts.push(line(&self.heading(method)) + &warning + &self.rows(method));
        }
        let more = counted(self.omitted_methods as u64, "more method", "more methods");
        parts.extend((self.omitted_methods > 0).then(|| format!("... and {more}\n")));
        parts.extend(self.note.iter().chain(&self.caveats).map(|note| line(note)));
        parts.join("\n")
    }
}
