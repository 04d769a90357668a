//! What the frames of a stack say of who is to blame for its cost.

use profile::{LocationId, StackId};

use crate::blame::Blame;
use crate::operations::is_file_frame;
use crate::source::Owner;

const FRAMEWORKS: [&str; 4] = ["ActionDispatch::", "Rack::", "Rails::", "Sinatra::"];

#[derive(Clone, Copy, Default)]
pub struct Traits {
    /// Beneath the application's last line, code is being loaded or a template compiled. That happens once.
    pub is_loading: bool,
    /// That line only hands the request on, as in a middleware.
    pub is_dispatching: bool,
    /// It runs while Rails is initialized, or while one of the application's files is required.
    pub is_boot: bool,
    pub is_in_main_thread: bool,
    is_initializing: bool,
    /// For how many more frames it counts as raising an exception.
    raising_frames: u8,
}

impl Traits {
    pub fn is_raising(self) -> bool {
        self.raising_frames > 0
    }
}

/// The class, which may be absent, and the method.
pub fn parts(name: &str) -> (&str, &str) {
    name.rsplit_once(['#', '.']).unwrap_or(("", name))
}

/// By stack.
pub fn traits(blame: &Blame) -> Vec<Traits> {
    let (merged, stacks) = (blame.merged, &blame.merged.tables.stacks);
    let raises = |name| matches!(parts(name), ("Kernel" | "", "raise" | "fail") | ("Exception", _));
    let raising: Vec<_> =
        (0..merged.tables.locations.len() as u32).map(|at| raises(merged.name(LocationId(at)))).collect();
    let mut all = vec![Traits::default(); stacks.len()];
    for (at, node) in stacks.iter().enumerate().skip(1) {
        let (mut own, name) = (all[node.parent.index()], merged.name(node.location));
        own.is_in_main_thread |= name == "<main>" && node.parent == StackId::EMPTY;
        own.raising_frames = if raising[node.location.index()] { 3 } else { own.raising_frames.saturating_sub(1) };
        let is_file = is_file_frame(merged, StackId(at as u32));
        if blame.lines.own[at] != 0 {
            (own.is_loading, own.is_dispatching) = (false, false);
        } else {
            let (class, method) = parts(name);
            own.is_initializing |= name == "Rails::Application#initialize!";
            own.is_loading |= is_file
                || matches!(method, "require" | "require_relative" | "initialize!" | "compile!")
                || matches!(name, "Kernel#load" | "Kernel.load" | "Bundler.setup" | "Kernel#gem");
            own.is_dispatching |= matches!(method, "process_action" | "perform_now")
                || (method == "call" && FRAMEWORKS.iter().any(|framework| class.starts_with(framework)));
        }
        if is_file {
            // A file that comes by `load` is the program itself, as with `bundle exec` and `rails runner`.
            let is_required = parts(merged.name(stacks[node.parent.index()].location)).1 != "load";
            own.is_boot = is_required && (own.is_boot || merged.source(node.location).owner == Owner::App);
        }
        own.is_boot |= own.is_initializing;
        all[at] = own;
    }
    all
}
