//! Reads a file that a profile names. The profile may be somebody else's, and what is read may be passed on in a
//! page, so nothing is read but Ruby and its templates.

use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::text::short_to;

const MAX_BYTES: u64 = 4 << 20;
const MAX_LINE_CHARACTERS: usize = 500;
const RUBY: [&str; 9] = ["rb", "rake", "ru", "gemspec", "thor", "rbw", "ruby", "cap", "jb"];
const TEMPLATES: [&str; 9] = ["erb", "rhtml", "haml", "slim", "jbuilder", "builder", "rabl", "arb", "prawn"];
const RUBY_NAMES: [&str; 6] = ["Rakefile", "Gemfile", "Capfile", "Guardfile", "Thorfile", "Fastfile"];

pub struct Text {
    pub lines: Vec<String>,
    pub digest: String,
    /// Since the Unix epoch.
    pub modified_ns: Option<i128>,
}

pub enum Unread {
    Absent,
    /// The rest of a sentence that starts with the file's name.
    Because(String),
}

fn is_among(part: Option<&std::ffi::OsStr>, names: &[&str]) -> bool {
    part.is_some_and(|part| names.iter().any(|name| part.eq_ignore_ascii_case(name)))
}

pub fn is_template(path: &Path) -> bool {
    is_among(path.extension(), &TEMPLATES)
}

pub fn has_source_name(path: &Path) -> bool {
    is_among(path.extension(), &RUBY) || is_template(path) || is_among(path.file_name(), &RUBY_NAMES)
}

/// A command such as `bin/rails` has only its first line to say what it is.
fn is_ruby_script(text: &str) -> bool {
    text.lines().next().is_some_and(|first| first.starts_with("#!") && first.contains("ruby"))
}

pub fn read(path: &Path) -> Result<Text, Unread> {
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidInput => Unread::Absent,
        kind => Unread::Because(format!("cannot be read ({kind})")),
    };
    let not_source = || Unread::Because("is neither Ruby nor a template".into());
    // A link is judged by what it leads to.
    let path = fs::canonicalize(path).map_err(failed)?;
    let (metadata, is_named) = (fs::metadata(&path).map_err(failed)?, has_source_name(&path));
    if !metadata.is_file() {
        return Err(Unread::Because("is not a regular file".into()));
    } else if !is_named && path.extension().is_some() {
        return Err(not_source());
    } else if metadata.len() > MAX_BYTES {
        return Err(Unread::Because(format!("is over the limit of {} MiB for source", MAX_BYTES >> 20)));
    }
    let mut bytes = Vec::new();
    // The kernel's own files claim to be empty, and reading one can block.
    File::open(&path).and_then(|file| file.take(metadata.len()).read_to_end(&mut bytes)).map_err(failed)?;
    let text = String::from_utf8_lossy(&bytes);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    if !is_named && !is_ruby_script(text) {
        return Err(not_source());
    } else if text.contains('\0') {
        return Err(Unread::Because("is binary or in UTF-16".into()));
    }
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    Ok(Text {
        lines: text.lines().map(|line| short_to(line.trim_ascii_end(), MAX_LINE_CHARACTERS)).collect(),
        digest: profile::source_digest(&bytes),
        modified_ns: modified.map(|since| since.as_nanos() as i128),
    })
}
