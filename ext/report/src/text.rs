//! Numbers, names and tables as a terminal shows them.

use std::borrow::Cow;
use std::fmt::Write;

use serde::Serialize;

/// Whether a character can move the cursor, start an escape sequence or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells the chosen characters as `\uXXXX`, which is also valid inside a JSON string.
pub fn escape(text: &str, chosen: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&chosen) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 16);
    for character in text.chars() {
        if chosen(character) {
            let _ = write!(out, "\\u{:04x}", u32::from(character));
        } else {
            out.push(character);
        }
    }
    Cow::Owned(out)
}

pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, is_unsafe)
}

/// Keeps an answer small whatever the names are.
pub fn short(name: &str) -> String {
    short_to(name, 300)
}

pub fn short_to(name: &str, characters: usize) -> String {
    name.char_indices().nth(characters).map_or_else(|| name.into(), |(at, _)| format!("{}…", &name[..at]))
}

pub fn json(data: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(data).expect("results have only string keys");
    format!("{}\n", escape(&json, |character| character != '\n' && is_unsafe(character)))
}

/// Without `<`, nothing in it can end its element or start another.
pub fn json_in_page(data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).expect("a page's data has only string keys");
    escape(&json, |character| character == '<').into_owned()
}

pub fn count(value: f64) -> String {
    if value.abs() < 100.0 && value.fract() != 0.0 {
        return format!("{value:.1}");
    }
    let digits = format!("{:.0}", value.abs());
    let mut out = String::from(if value < 0.0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            out.push(',');
        }
        out.push(digit);
    }
    out
}

/// `1 file`, `2 files`.
pub fn counted(number: u64, one: &str, many: &str) -> String {
    format!("{} {}", count(number as f64), if number == 1 { one } else { many })
}

/// A value in a pprof unit, to three digits or more.
pub fn amount(value: f64, unit: &str) -> String {
    let steps: &[(f64, &str)] = match unit {
        _ if value == 0.0 => return "0".into(),
        "nanoseconds" => &[(1e9, "s"), (1e6, "ms"), (1e3, "µs"), (1.0, "ns")],
        "bytes" => &[(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")],
        "count" | "" => return count(value),
        _ => return format!("{} {unit}", count(value)),
    };
    let (size, name) = steps.iter().find(|(size, _)| value.abs() >= *size).unwrap_or(&steps[3]);
    match value / size {
        scaled if scaled.abs() >= 99.95 || *size == 1.0 => format!("{} {name}", count(scaled.round())),
        scaled if scaled.abs() >= 9.995 => format!("{scaled:.1} {name}"),
        scaled => format!("{scaled:.2} {name}"),
    }
}

pub fn time(ns: f64) -> String {
    amount(ns, "nanoseconds")
}

/// `3 profiles covering 20.0 s`. Some formats do not say how long a profile lasted.
pub fn extent(files: u64, duration_ns: i64) -> String {
    let files = counted(files, "profile", "profiles");
    if duration_ns == 0 { files } else { format!("{files} covering {}", time(duration_ns as f64)) }
}

pub fn bytes(value: f64) -> String {
    amount(value, "bytes")
}

pub fn share(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 0.0 } else { part / whole }
}

pub fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", 100.0 * share(part, whole))
}

/// Aligns the first `numeric` columns to the right and the others to the left. Long cells overflow their column.
pub fn table(rows: &[Vec<String>], numeric: usize) -> String {
    const WIDEST: usize = 60;
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for row in rows {
        for (width, cell) in widths.iter_mut().zip(row) {
            *width = printable(cell).chars().count().min(WIDEST).max(*width);
        }
    }
    let mut out = String::new();
    for row in rows {
        for (index, (cell, &width)) in row.iter().zip(&widths).enumerate().filter(|(_, (_, width))| **width > 0) {
            let cell = printable(cell);
            let _ = if index < numeric { write!(out, "{cell:>width$}  ") } else { write!(out, "{cell:width$}  ") };
        }
        out.truncate(out.trim_end_matches(' ').len());
        out.push('\n');
    }
    out
}
