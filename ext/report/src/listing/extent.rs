//! Chooses the lines that show a method. It goes by indentation, and does not parse Ruby.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::costs::Method;
use super::reading::is_template;

/// How many idle lines are shown on each side of one with a cost.
const CONTEXT: i32 = 2;
/// A longer method is shown only around its costs.
const LONGEST_METHOD: i32 = 200;
/// The same for a block in top-level code, such as a route or a task.
const LONGEST_BLOCK: i32 = 40;

pub fn line(lines: &[String], number: i32) -> Option<&str> {
    lines.get(usize::try_from(number).ok()?.checked_sub(1)?).map(String::as_str)
}

/// Older Ruby, such as its own library, has a tab for each eight spaces.
fn indentation(line: &str) -> usize {
    line.bytes().take_while(u8::is_ascii_whitespace).map(|byte| if byte == b'\t' { 8 } else { 1 }).sum()
}

fn starts_with_word(code: &str, word: &str) -> bool {
    code.strip_prefix(word).is_some_and(|rest| !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
}

/// The last line of the method or block that starts at `first`, if indentation makes that plain.
fn end_of(lines: &[String], first: i32) -> Option<i32> {
    let (depth, mut has_body) = (indentation(line(lines, first)?), false);
    for number in first + 1..=first + LONGEST_METHOD {
        let Some(text) = line(lines, number) else { break };
        let (code, is_level) = (text.trim_ascii_start(), indentation(text) == depth);
        let is_clause =
            code.starts_with(')') || ["rescue", "else", "ensure"].iter().any(|it| starts_with_word(code, it));
        if code.is_empty() || code.starts_with('#') || (is_level && is_clause) {
            continue;
        } else if indentation(text) > depth {
            has_body = true;
        } else if is_level && (starts_with_word(code, "end") || code.starts_with('}')) {
            return Some(number);
        } else {
            break;
        }
    }
    (!has_body).then_some(first)
}

/// The `def` of that name which a line is in. A block does not know it, and nor do most other profilers.
fn definition(lines: &[String], name: &str, inside: i32) -> Option<i32> {
    let name = name.rsplit(['#', '.']).next()?;
    let defines = |number: &i32| {
        let rest = line(lines, *number).and_then(|text| Some(text.split_once("def ")?.1.trim_ascii_start()));
        rest.is_some_and(|rest| starts_with_word(rest.strip_prefix("self.").unwrap_or(rest), name))
    };
    let first = ((inside - LONGEST_METHOD).max(1)..=inside).rev().find(defines)?;
    end_of(lines, first).is_none_or(|end| end >= inside).then_some(first)
}

/// The numbers of the lines to show, in order. Those with a cost are among them even if the file lacks them.
pub fn shown(method: &Method, lines: &[String]) -> BTreeSet<i32> {
    let is_template = is_template(method.path.as_ref());
    let is_method = !is_template && !method.name.starts_with('<');
    let in_file = |range: RangeInclusive<i32>| *range.start().max(&1)..=*range.end().min(&(lines.len() as i32));
    let around = |number: i32| in_file(number - CONTEXT..=number.saturating_add(CONTEXT));
    let mut shown = BTreeSet::new();
    for (&(name, start), costly) in &method.parts {
        let is_block = name != method.name;
        let start = Some(start).filter(|&start| start > 0 && (is_method || is_block));
        shown.extend(costly);
        for number in costly.iter().copied().chain(start) {
            let defined = || definition(lines, method.name, number).filter(|_| is_method);
            let first = if is_block { defined().or(start) } else { start.or_else(defined) };
            let whole = first.filter(|&first| !is_template && first <= number).map(|first| {
                first..=end_of(lines, first).filter(|&end| end >= number).unwrap_or(number.saturating_add(CONTEXT))
            });
            let longest = if is_method { LONGEST_METHOD } else { LONGEST_BLOCK };
            shown.extend(whole.filter(|whole| whole.end() - whole.start() <= longest).map_or(around(number), in_file));
        }
    }
    // The mark for a gap would take as much room as one line.
    let lone = shown.iter().zip(shown.iter().skip(1)).filter(|(before, after)| **after - **before == 2);
    let lone: Vec<_> = lone.map(|(before, _)| before + 1).filter(|&number| line(lines, number).is_some()).collect();
    shown.extend(lone);
    shown
}
