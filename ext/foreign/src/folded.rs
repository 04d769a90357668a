//! Folded stacks: a line for each stack, with its frames between semicolons and then a number.

use foldhash::HashMap;
use profile::names::types;
use profile::{LabelSetId, Profile};

use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::frame::Frame;
use crate::rbspy;
use crate::scale::Scale;

/// How many lines are looked at to tell damaged stacks from other text.
const FIRST_LINES: usize = 10;

/// How a file came to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Named,
    /// It lies in a folder, where any text with a number at the end of each line could pass for folded stacks.
    Found,
}

fn split(line: &str) -> Option<(&str, f64)> {
    let (stack, number) = line.trim_end().rsplit_once([' ', '\t'])?;
    let is_plain = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    (is_plain && !stack.contains('\0')).then_some((stack.trim(), number.parse().ok()?))
}

/// With their numbers. A frame can start with `#`, as `#<Class:Shop>#open` does, so a comment needs a space.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
    // Files that were joined have a byte order mark where each began.
    let lines = text.lines().flat_map(|line| line.split('\r')).map(|line| line.trim_start_matches('\u{feff}'));
    (1..).zip(lines).filter(|(_, line)| !matches!(line.trim(), "" | "#") && !line.starts_with("# "))
}

/// Returns whether any number has a fraction.
fn check(text: &str, choice: Choice) -> Result<bool> {
    let is_stack = |(_, line)| split(line).is_some_and(|(stack, _)| stack.contains(';'));
    let (mut count, mut has_calls, mut has_fractions, mut has_two_numbers) = (0, false, false, true);
    for (number, line) in lines(text) {
        let Some((stack, value)) = split(line) else {
            let is_damaged = has_calls || lines(text).take(FIRST_LINES).any(is_stack);
            let damage = || Error::invalid(format!("line {number} does not end in a count such as 1200 or 0.5"));
            return Err(if is_damaged { damage() } else { Error::Unknown });
        };
        count += 1;
        has_calls |= stack.contains(';');
        has_fractions |= value.fract() != 0.0;
        has_two_numbers &= split(stack).is_some();
    }
    match count {
        0 => Err(Error::Unknown),
        _ if !has_calls && choice == Choice::Found => {
            Err(Error::refused("has no stack of two frames, so it is read as folded stacks only if you name it"))
        }
        2.. if has_two_numbers => {
            Err(Error::refused("has two counts on each line, as a difference does: give `diff` the two profiles"))
        }
        _ => Ok(has_fractions),
    }
}

pub fn read(text: &str, choice: Choice) -> Result<Profile> {
    let scale = Scale::of_counts(check(text, choice)?);
    let mut draft = Draft::new(&[(types::SAMPLES.0, scale.unit)]);
    let (mut known, mut callees) = (HashMap::default(), Vec::new());
    for (stack, value) in lines(text).filter_map(|(_, line)| split(line)) {
        for name in stack.split(';').map(str::trim).filter(|name| !name.is_empty()) {
            callees.push(*known.entry(name).or_insert_with(|| draft.callee(Frame::spelled(name))));
        }
        let stack = draft.stack(callees.drain(..).map(Ok))?;
        draft.add(stack, LabelSetId::EMPTY, 0, [scale.whole(value)?][..].into())?;
    }
    let mut profile = draft.finish();
    rbspy::mark_standard_library(&mut profile);
    Ok(profile)
}
