//! A frame as a file describes it, and the ways in which profilers spell one as a single name.

/// The file of a C method, to stackprof and vernier, and to rbspy.
const C_FILES: [&str; 2] = ["<cfunc>", "(unknown)"];
/// What rbspy has for a method that is built into Ruby and written in it, and for `eval`. Neither is a file to go to.
const NO_FILE: &str = "unknown";
const C_SUFFIX: &str = " [c function]";
/// What rbspy calls a C function whose name it could not read, now and in its early releases.
const UNNAMED_C: [&str; 2] = ["(unknown) [c function]", "<c function>"];
const DASH: &str = " - ";
/// Any number of frames can refer to one long name, and each would have to look at all of it.
const MAX_NAME_BYTES: usize = 2_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Frame<'a> {
    pub name: &'a str,
    pub file: &'a str,
    /// 0 if it is not known, and so is `first_line`.
    pub line: i64,
    pub first_line: i64,
}

pub fn cut(text: &str) -> &str {
    let end = (0..=MAX_NAME_BYTES.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

fn split_line(place: &str) -> Option<(&str, i64)> {
    let (file, line) = place.rsplit_once(':')?;
    Some((file, line.parse().ok()?))
}

fn is_file(text: &str) -> bool {
    let is_source = [".rb", ".rake", ".ru", ".erb", ".py"].iter().any(|ending| text.ends_with(ending));
    is_source || C_FILES.contains(&text) || text.starts_with("<internal:")
}

/// `file:line`, or a file alone if nothing else could be meant.
fn place(text: &str) -> Option<(&str, i64)> {
    split_line(text).or_else(|| (is_file(text) || text.starts_with('/')).then_some((text, 0)))
}

impl<'a> Frame<'a> {
    pub fn new(name: &'a str, file: &'a str, line: i64) -> Self {
        Self { name: cut(name), file: cut(file), line, first_line: 0 }
    }

    pub fn c_method(name: &'a str) -> Self {
        Self::new(name, C_FILES[0], 0)
    }

    /// Takes a name apart if it has a file in it.
    pub fn spelled(text: &'a str) -> Self {
        let by_old_pyroscope = || {
            let (left, name) = text.split_once(DASH)?;
            split_line(left).map(|place| (name, place))
        };
        // The method can be `-` itself, as in `block in - - /app/money.rb:3`.
        let by_rbspy = || {
            let (name, right) = text.split_once(DASH)?;
            let (name, right) = right.strip_prefix("- ").map_or((name, right), |rest| (&text[..name.len() + 2], rest));
            Some((name, place(right)?))
        };
        let by_py_spy = || {
            let (name, inside) = text.strip_suffix(')')?.split_once(" (")?;
            Some((name, place(inside)?))
        };
        let by_pyroscope = || {
            let (file, name) =
                text.split_once(' ').filter(|(file, _)| is_file(file) && !text.starts_with(UNNAMED_C[0]))?;
            Some((name, (file, 0)))
        };
        let parts = by_old_pyroscope().or_else(by_rbspy).or_else(by_py_spy).or_else(by_pyroscope);
        parts.map_or(Self::new(text, "", 0), |(name, (file, line))| Self::new(name, file, line))
    }

    pub fn is_c_method(&self) -> bool {
        C_FILES.contains(&self.file) || self.file == NO_FILE || self.is_c_function_of_rbspy()
    }

    pub fn is_c_function_of_rbspy(&self) -> bool {
        self.name.ends_with(C_SUFFIX)
    }

    pub fn is_unnamed_c_function(&self) -> bool {
        UNNAMED_C.contains(&self.name) || self.name.strip_prefix(UNNAMED_C[1]) == Some(" - unknown")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_names_apart() {
        for (text, name, file, line) in [
            ("block in call - /srv/my app/a.rb:12", "block in call", "/srv/my app/a.rb", 12),
            ("call - a.rb", "call", "a.rb", 0),
            ("- - /a.rb:3", "-", "/a.rb", 3),
            ("block in - - /a.rb:3", "block in -", "/a.rb", 3),
            ("call - /srv/a - b/c.rb:3", "call", "/srv/a - b/c.rb", 3),
            ("- [c function] - (unknown)", "- [c function]", "(unknown)", 0),
            ("(unknown) [c function] - (unknown):0", "(unknown) [c function]", "(unknown)", 0),
            ("(unknown) [c function]", "(unknown) [c function]", "", 0),
            ("app/a.rb:7 - block (2 levels) in index", "block (2 levels) in index", "app/a.rb", 7),
            ("(unknown):-1 - - [c function]", "- [c function]", "(unknown)", -1),
            ("(unknown) (unknown) [c function]", "(unknown) [c function]", "(unknown)", 0),
            ("gems/rack-2.2.8/lib/rack/etag.rb call", "call", "gems/rack-2.2.8/lib/rack/etag.rb", 0),
            ("work (shop/cart.py:9)", "work", "shop/cart.py", 9),
            ("block (2 levels) in <top (required)>", "block (2 levels) in <top (required)>", "", 0),
            ("<top (required)> app/a.rb", "<top (required)> app/a.rb", "", 0),
            ("thread (0x7F3A)", "thread (0x7F3A)", "", 0),
            ("before - after", "before - after", "", 0),
        ] {
            assert_eq!(Frame::spelled(text), Frame::new(name, file, line), "{text}");
        }
    }
}
