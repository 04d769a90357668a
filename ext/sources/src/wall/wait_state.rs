//! Tells what a thread or a fiber was waiting for, from the methods that it waited in and from its descriptor.

use profile::names::states;
use recording::kind::Frame;

/// What the descriptor of a wait has turned out to be, as a detail of its record. 0 says that none is known.
pub const SOCKET: u32 = 1;
pub const NO_SOCKET: u32 = 2;

/// The methods by which Ruby hands a wait to a fiber scheduler.
const SCHEDULER_HOOKS: [&str; 11] = [
    "address_resolve",
    "block",
    "blocking_operation_wait",
    "io_pread",
    "io_pwrite",
    "io_read",
    "io_select",
    "io_wait",
    "io_write",
    "kernel_sleep",
    "process_wait",
];

/// The classes of Ruby's own through which other code waits.
const PRIMITIVES: [&str; 7] = ["Thread", "Monitor", "MonitorMixin", "Mutex", "ConditionVariable", "Kernel", "IO"];

/// The class, which may be absent, and the method. A block counts as its method.
fn parts<'a>(frame: &Frame<'a>) -> (&'a str, &'a str) {
    let name = frame.name.rsplit(' ').next().unwrap_or_default();
    name.rsplit_once(['#', '.']).unwrap_or(("", name))
}

/// The nearest frame that says who is waiting, and not only how.
fn waiter<'a>(frames: &'a [Frame<'a>]) -> Option<&'a Frame<'a>> {
    frames.iter().find(|frame| {
        let (class, file) = (parts(frame).0.split("::").next().unwrap_or_default(), frame.file);
        !(PRIMITIVES.contains(&class) || file.starts_with("<internal:") || file.ends_with("/monitor.rb"))
    })
}

/// Active Record's, the `connection_pool` gem's, Sequel's and Mongo's are all called so. A pool may also have a thread
/// that waits to do its chores.
fn is_taking_connection(frame: &Frame) -> bool {
    let (class, method) = parts(frame);
    let is_pool = class.contains("ConnectionPool") || (class.is_empty() && frame.file.contains("connection_pool"));
    is_pool && !["Reaper", "Populator"].iter().any(|chore| class.contains(chore)) && method != "run"
}

fn of_method(class: &str, method: &str) -> &'static str {
    let networked = class.contains("Socket") || class.ends_with("Server") || class == "Addrinfo";
    match method {
        // A condition variable waits by putting its mutex to sleep.
        "sleep" if class.ends_with("Mutex") => states::WAITING,
        "sleep" => states::SLEEPING,
        "system" | "`" | "spawn" | "popen" | "wait2" | "waitpid" | "waitpid2" | "waitall" => states::PROCESS,
        "wait" if class.starts_with("Process") => states::PROCESS,
        "wait_readable" | "wait_writable" | "accept" | "connect" | "getaddrinfo" => states::NETWORK,
        _ if networked => states::NETWORK,
        "wait" if class == "IO" => states::NETWORK,
        "select" | "pop" | "shift" | "deq" | "wait" | "wait_for_cond" => states::WAITING,
        _ if class.ends_with("Queue") || class.starts_with("Ractor") => states::WAITING,
        "lock" | "synchronize" | "mon_synchronize" | "enter" | "mon_enter" | "join" | "value" | "flock" => {
            states::BLOCKED
        }
        _ if matches!(class, "IO" | "File" | "Dir") => states::IO,
        "read" | "readpartial" | "sysread" | "gets" | "write" | "syswrite" | "fsync" => states::IO,
        _ => states::UNKNOWN,
    }
}

/// The frames are leaf first.
pub fn of_thread(frames: &[Frame], descriptor: u32) -> &'static str {
    // A C method can wait inside a block of its own that it gives to this one.
    let (class, method) =
        frames.iter().map(parts).find(|(_, method)| *method != "handle_interrupt").unwrap_or_default();
    match (of_method(class, method), descriptor) {
        (states::NETWORK | states::IO | states::UNKNOWN, SOCKET) => states::NETWORK,
        (states::WAITING, SOCKET) if method == "select" => states::NETWORK,
        (states::WAITING, _) if waiter(frames).is_some_and(is_taking_connection) => states::CONNECTION_POOL,
        (states::BLOCKED | states::IO, _) if waiter(frames).is_some_and(|frame| parts(frame).0 == "Open3") => {
            states::PROCESS
        }
        (states::NETWORK | states::UNKNOWN, NO_SOCKET) => states::IO,
        (state, _) => state,
    }
}

/// A fiber waits in the method that has called its scheduler. A library's own conditions call none of the hooks.
pub fn of_fiber(frames: &[Frame], descriptor: u32) -> &'static str {
    let is_hook = |frame: &Frame| SCHEDULER_HOOKS.contains(&parts(frame).1);
    let Some(first) = frames.iter().position(is_hook) else { return states::WAITING };
    // One hook can go through another, as `io_read` goes through `io_wait`.
    let hook =
        frames.iter().enumerate().skip(first).take(8).rfind(|(_, frame)| is_hook(frame)).map_or(first, |it| it.0);
    match (of_thread(&frames[hook + 1..], descriptor), parts(&frames[hook]).1) {
        (states::UNKNOWN, "process_wait") => states::PROCESS,
        (states::UNKNOWN, "address_resolve" | "io_wait") => states::NETWORK,
        (states::UNKNOWN, "block") => states::WAITING,
        (state, _) => state,
    }
}
