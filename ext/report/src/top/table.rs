//! The answer of `top`, for the terminal.

use profile::names::types;

use super::{Entry, Top};
use crate::grouping::By;
use crate::text::{amount, count, counted, extent, percent, printable, table, time};

/// How far the samples of a request may be from its clock before the table says why.
const NOTABLE_GAP: f64 = 0.05;

/// Its title, and how it reads in a row.
type Column<'a> = (&'static str, Box<dyn Fn(&Entry) -> Option<String> + 'a>);

fn column<'a>(title: &'static str, cell: impl Fn(&Entry) -> Option<String> + 'a) -> Column<'a> {
    (title, Box::new(cell))
}

impl Top {
    /// One in which no row has anything is left out.
    fn columns(&self, by: &By) -> Vec<Column<'_>> {
        let cost = |value: i64| Some(amount(value as f64, &self.unit));
        let share = |value: i64| Some(percent(value as f64, self.total as f64));
        let number = |value: Option<u64>| value.map(|value| count(value as f64));
        let each = column("each", |row| Some(amount(row.each?, &self.unit)));
        let mut columns = match by {
            By::Operation(_) => vec![
                column("self", move |row| cost(row.own)),
                column("self%", move |row| share(row.own)),
                column("total", move |row| {
                    cost(row.total?).filter(|_| self.rows.iter().any(|row| Some(row.own) != row.total))
                }),
                column("count", move |row| number(row.count)),
                each,
                column("cached", move |row| number(row.cached.filter(|&cached| cached > 0))),
            ],
            _ if by.label().is_some() => vec![
                column("total", move |row| cost(row.own)),
                column("total%", move |row| share(row.own)),
                column("requests", move |row| number(row.requests)),
                each,
                column("p50", |row| row.p50_ns.map(time)),
                column("p95", |row| row.p95_ns.map(time)),
                column("p99", |row| row.p99_ns.map(time)),
            ],
            _ => vec![
                column("self", move |row| cost(row.own)),
                column("self%", move |row| share(row.own)),
                column("total", move |row| cost(row.total?)),
                column("total%", move |row| share(row.total?)),
            ],
        };
        columns.retain(|(_, cell)| self.rows.iter().any(|row| cell(row).is_some()));
        columns
    }

    fn notes(&self) -> String {
        let is_off = |row: &Entry| {
            let sampled = row.own as f64 / row.requests? as f64;
            Some((sampled - row.each?).abs() > NOTABLE_GAP * row.each?)
        };
        let gap = self.rows.iter().any(|row| is_off(row) == Some(true)).then(|| {
            "\"each\" is by the clock of each finished request's own thread. \"total\" adds up samples, which are a matter \
             of chance, and include unfinished requests and the threads that a request starts."
                .to_string()
        });
        let is_wall = self.r#type == types::WALL_TIME.0;
        let percentiles = (!is_wall && self.rows.iter().any(|row| row.p50_ns.is_some()))
            .then(|| "The percentiles are of a request's whole time, with its waiting.".to_string());
        let notes = [self.memory.as_ref().map(|memory| memory.sentence()), gap, percentiles, self.note.clone()];
        notes.into_iter().flatten().chain(self.caveats.iter().cloned()).map(|note| format!("\n{note}\n")).collect()
    }

    pub fn to_text(&self, by: &By) -> String {
        let heading = format!(
            "{}: {} in {}",
            self.r#type,
            amount(self.total as f64, &self.unit),
            extent(self.files, self.duration_ns)
        );
        if self.rows.is_empty() {
            return format!("{}\n\nNo samples match.\n{}", printable(&heading), self.notes());
        }
        let columns = self.columns(by);
        let mut cells =
            vec![columns.iter().map(|(title, _)| *title).chain([by.title()]).map(String::from).collect::<Vec<_>>()];
        cells.extend(self.rows.iter().map(|row| {
            let mut names = [row.group.name.clone(), row.group.place()];
            if let Some(kind) = &row.kind {
                names = [kind.clone(), row.group.name.clone()];
            } else if *by == By::Line && row.group.file.is_some() {
                names.reverse();
            }
            columns.iter().map(|(_, cell)| cell(row).unwrap_or_default()).chain(names).collect()
        }));
        let more = match self.omitted_rows {
            0 => String::new(),
            count => format!("... and {}\n", counted(count as u64, "more row", "more rows")),
        };
        format!("{}\n\n{}{more}{}", printable(&heading), table(&cells, columns.len()), self.notes())
    }
}
