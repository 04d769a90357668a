//! Tells what a thread was waiting for from the method that it waited in.

use profile::names::states;

/// `leaf` is a frame's name, with or without its class.
pub fn wait_state(leaf: &str) -> &'static str {
    let (class, method) = leaf.rsplit_once(['#', '.']).unwrap_or(("", leaf));
    let networked = class.contains("Socket") || class.ends_with("Server") || class == "Addrinfo";
    match method {
        // A condition variable waits by putting its mutex to sleep.
        "sleep" if class.ends_with("Mutex") => states::WAITING,
        "sleep" => states::SLEEPING,
        "wait_readable" | "wait_writable" | "accept" | "connect" | "getaddrinfo" => states::NETWORK,
        _ if networked => states::NETWORK,
        "wait" if class == "IO" => states::NETWORK,
        "select" | "pop" | "shift" | "deq" | "wait" | "wait_for_cond" | "wait2" | "waitpid" | "waitpid2" => {
            states::WAITING
        }
        _ if class.ends_with("Queue") => states::WAITING,
        "lock" | "synchronize" | "mon_synchronize" | "enter" | "mon_enter" | "join" | "value" | "flock" => {
            states::BLOCKED
        }
        _ if matches!(class, "IO" | "File" | "Dir") => states::IO,
        "read" | "readpartial" | "sysread" | "gets" | "write" | "syswrite" | "fsync" => states::IO,
        _ => states::UNKNOWN,
    }
}
