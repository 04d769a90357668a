//! The frames of the call tree. Each is a method, as `top` names it, at a line.

use profile::{LocationId, StackId};
use serde::Serialize;
use serde_json::{Value, json};

use crate::grouping::{By, Group, group, is_app_code};
use crate::html::numbered::Numbered;
use crate::html::packed::Packed;
use crate::merge::Merged;
use crate::source::{Owner, is_binary};
use crate::text::short;

/// These follow the root's frame, which is 0.
pub const CUT: u32 = 1;
pub const NO_STACK: u32 = 2;
const PLACEHOLDERS: [&str; 3] = ["All", "(smaller calls)", "(no stack)"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Class {
    App,
    Gem,
    Native,
    Runtime,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Method {
    name: String,
    file: u32,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Frame {
    method: u32,
    /// A C method has no file, but each of its frames has the caller's.
    file: u32,
    line: u32,
    is_app: bool,
}

pub struct Frames {
    has_lines: bool,
    files: Numbered<String>,
    methods: Numbered<Method>,
    /// By method: its class and its gem. A C method that a library's own code calls as it loads has the file of that
    /// library, like a native frame, so the first class in their order wins.
    owners: Vec<(Class, String)>,
    frames: Numbered<Frame>,
}

impl Frames {
    pub fn new(has_lines: bool) -> Self {
        let [root, others @ ..] = PLACEHOLDERS.map(|name| Method { name: name.into(), file: 0 });
        let (mut methods, mut frames) = (Numbered::new(root), Numbered::new(Frame::default()));
        for method in others {
            frames.number(Frame { method: methods.number(method), ..Frame::default() });
        }
        let owners = vec![(Class::Runtime, String::new()); PLACEHOLDERS.len()];
        Self { has_lines, files: Numbered::new(String::new()), methods, owners, frames }
    }

    pub fn count(&self) -> usize {
        self.frames.values.len()
    }

    pub fn is_app(&self, frame: u32) -> bool {
        self.frames.values[frame as usize].is_app
    }

    /// The last frame of each stack.
    pub fn of_stacks(&mut self, merged: &Merged) -> Vec<u32> {
        let mut known = vec![[None; 2]; merged.tables.locations.len()];
        let frames = (0..).zip(&merged.tables.stacks).map(|(at, node)| {
            let is_app = is_app_code(merged, StackId(at));
            *known[node.location.index()][usize::from(is_app)]
                .get_or_insert_with(|| self.number(merged, node.location, is_app))
        });
        frames.collect()
    }

    fn number(&mut self, merged: &Merged, location: LocationId, is_app: bool) -> u32 {
        let (Group { name, file: own_file, .. }, source) =
            (group(merged, location, &By::Method), merged.source(location));
        let (class, gem) = match &source.owner {
            Owner::Nobody => (Class::Runtime, ""),
            Owner::Library(gem) if is_binary(&source.path) => (Class::Native, gem.as_str()),
            _ if own_file.is_none() => (Class::Gem, ""),
            Owner::Library(gem) => (Class::Gem, gem.as_str()),
            Owner::App => (Class::App, ""),
        };
        let file = self.files.number(short(&source.path));
        let method = self.methods.number(Method { name: short(&name), file: own_file.map_or(0, |_| file) });
        match self.owners.get_mut(method as usize) {
            Some(known) if class < known.0 => *known = (class, short(gem)),
            Some(_) => {}
            None => self.owners.push((class, short(gem))),
        }
        let line = if self.has_lines { merged.line(location).max(0) as u32 } else { 0 };
        self.frames.number(Frame { method, file, line, is_app })
    }

    /// Only the frames that are used, in that order. Returns their methods and their files.
    pub fn pack(&self, used: &[u32], packed: &mut Packed) -> (Vec<Value>, Vec<&String>) {
        let (mut methods, mut files) = (Numbered::new(0), Numbered::new(0));
        let frames = used.iter().map(|&at| {
            let frame = self.frames.values[at as usize];
            Frame { method: methods.number(frame.method), file: files.number(frame.file), ..frame }
        });
        let frames: Vec<_> = frames.collect();
        packed.numbers("frame_method", frames.iter().map(|frame| frame.method));
        packed.numbers("frame_file", frames.iter().map(|frame| frame.file));
        packed.numbers("frame_line", frames.iter().map(|frame| frame.line));
        packed.numbers("frame_is_app", frames.iter().map(|frame| frame.is_app));
        let methods = methods.values.iter().map(|&at| {
            let (Method { name, file }, (class, gem)) = (&self.methods.values[at as usize], &self.owners[at as usize]);
            json!([name, files.number(*file), class, gem])
        });
        (methods.collect(), files.values.iter().map(|&at| &self.files.values[at as usize]).collect())
    }
}
