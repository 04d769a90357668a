//! Puts a path into words. They are names from the program's code, and never a key, an index or any other content.
//!
//! The path is `App::POOL → Worker#@jobs → Array → Job#@rows → Array → String`. Its holder is the names up to its
//! widest collection, `App::POOL → Worker#@jobs`, which is where a leak piles up.

use std::rc::Rc;

use foldhash::HashMap;
use rb_sys::ID;
use rb_sys::ruby_value_type::RUBY_T_STRUCT;

use super::graph::Graph;
use super::reflection::Heap;
use super::roots::{LOCAL_VARIABLE, Root};
use crate::Value;

/// A longer path loses its middle.
const FIRST_STEPS: usize = 6;
const LAST_STEPS: usize = 4;
const GAP: &str = "…";
const ARROW: &str = " → ";
const MAX_STEP_BYTES: usize = 120;
/// The bytes that the line for one object can take.
pub const MAX_LINE: usize = (2 * (FIRST_STEPS + 1 + LAST_STEPS) + 1) * (MAX_STEP_BYTES + ARROW.len());

#[derive(Clone, Default)]
struct Steps(Vec<Rc<str>>);

fn printable(text: &str) -> Rc<str> {
    let fitting = text.char_indices().take_while(|(at, character)| at + character.len_utf8() <= MAX_STEP_BYTES);
    fitting.map(|(_, character)| if character.is_control() { ' ' } else { character }).collect::<String>().into()
}

impl Steps {
    /// The links of a list count as one.
    fn push(&mut self, step: &str) {
        let step = printable(step);
        if self.0.last() != Some(&step) {
            self.0.push(step);
        }
        if self.0.len() > FIRST_STEPS + 1 + LAST_STEPS {
            self.0.splice(FIRST_STEPS..FIRST_STEPS + 2, [GAP.into()]);
        }
    }
}

/// How one object refers to the next.
enum Step {
    Name(String),
    Closure(String),
    /// By its class alone, with the number of its elements if it is a collection.
    Plain(String, Option<usize>),
}

#[derive(Clone, Default)]
struct Path {
    all: Steps,
    names: Steps,
    /// The width of the widest collection so far, and the names before it.
    widest: Option<(usize, Steps)>,
    /// A closure after that collection, which is worth naming as it holds more than it seems to.
    closure: Option<Rc<str>>,
}

impl Path {
    fn with(&self, step: Step) -> Self {
        let mut path = self.clone();
        let (Step::Name(text) | Step::Closure(text) | Step::Plain(text, _)) = &step;
        path.all.push(text);
        match step {
            Step::Name(name) => path.names.push(&name),
            Step::Closure(name) => {
                path.names.push(&name);
                path.closure.get_or_insert_with(|| name.into());
            }
            Step::Plain(_, Some(width)) if path.widest.as_ref().is_none_or(|widest| width > widest.0) => {
                (path.widest, path.closure) = (Some((width, path.names.clone())), None);
            }
            Step::Plain(..) => {}
        }
        path
    }

    fn holder(self) -> Steps {
        let Some((_, mut names)) = self.widest else { return self.names };
        self.closure.inspect(|closure| names.push(closure));
        names
    }
}

/// The path to the last visible object on the way to a node, and that object. The objects that Ruby hides are passed
/// over.
type Reached = (Rc<Path>, Option<Value>);

pub struct Paths<'a> {
    heap: &'a Heap<'a>,
    graph: &'a Graph,
    known: HashMap<u32, Reached>,
}

impl<'a> Paths<'a> {
    pub fn new(heap: &'a Heap, graph: &'a Graph) -> Self {
        Self { heap, graph, known: HashMap::default() }
    }

    /// The holder, the path and the class of a node, between tabs.
    pub fn line(&mut self, node: u32) -> String {
        let (path, last) = self.reach(node);
        let class = last.map(|object| self.heap.class_name(object));
        let mut path = (*path).clone();
        if let Some((object, class)) = last.zip(class.clone()) {
            path = path.with(match self.heap.module_name(object) {
                Some(name) => Step::Name(name),
                None => Step::Plain(class, self.heap.width(object)),
            });
        }
        let all = path.all.0.join(ARROW);
        format!("{}\t{all}\t{}", path.holder().0.join(ARROW), printable(&class.unwrap_or_default()))
    }

    fn reach(&mut self, node: u32) -> Reached {
        let ancestors = std::iter::successors(Some(node), |&node| self.graph.origin(node).ok());
        let unknown: Vec<_> = ancestors.take_while(|node| !self.known.contains_key(node)).collect();
        for node in unknown.into_iter().rev() {
            let object = Some(self.graph.object(node)).filter(|&object| self.heap.is_visible(object));
            let reached = match (self.graph.origin(node).map(|parent| &self.known[&parent]), object) {
                (Err(Root::Module), _) => (Rc::default(), object),
                (Err(Root::Named(name)), _) => (Rc::new(Path::default().with(Step::Name(name.clone()))), object),
                (Ok(parent), None) => parent.clone(),
                (Ok((path, None)), _) => (path.clone(), object),
                (Ok((path, Some(parent))), Some(child)) => (self.extend(path, *parent, child), object),
            };
            self.known.insert(node, reached);
        }
        self.known[&node].clone()
    }

    fn extend(&self, path: &Rc<Path>, parent: Value, child: Value) -> Rc<Path> {
        // How the thread itself was reached says nothing about its stack.
        if self.heap.is_thread(parent) {
            return Rc::new(Path::default().with(Step::Name(LOCAL_VARIABLE.into())));
        }
        match self.step(parent, child) {
            Step::Name(name) if path.all.0.last().is_some_and(|last| **last == name) => path.clone(),
            step => Rc::new(path.with(step)),
        }
    }

    fn step(&self, parent: Value, child: Value) -> Step {
        let heap = self.heap;
        let find = |each: fn(&Heap<'a>, Value, &mut dyn FnMut(ID, Value))| {
            let mut found = None;
            each(heap, parent, &mut |name, value| found = found.or((value == child).then_some(name)));
            found.map(|name| heap.text(name))
        };
        let variable = find(Heap::each_variable).filter(|name| name.starts_with('@'));
        if let Some(module) = heap.module_name(parent) {
            return Step::Name(match (find(Heap::each_constant), variable) {
                (Some(constant), _) if module == "Object" => constant,
                (Some(constant), _) => format!("{module}::{constant}"),
                (None, Some(variable)) => format!("{module}.{variable}"),
                (None, None) => format!("the methods of {module}"),
            });
        }
        let class = heap.class_name(parent);
        if let Some(name) =
            variable.or_else(|| (heap.kind(parent) == RUBY_T_STRUCT).then(|| find(Heap::each_member))?)
        {
            return Step::Name(format!("{class}#{name}"));
        }
        match heap.place_of_closure(parent) {
            Some((file, line)) => Step::Closure(format!("closure at {}:{line}", file.rsplit('/').next().unwrap_or(""))),
            None => Step::Plain(class, heap.width(parent)),
        }
    }
}
