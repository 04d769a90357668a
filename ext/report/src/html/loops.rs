//! Finds stacks that query a database from inside one of the application's loops.
//!
//! Samples cannot count queries, but an N+1 has this shape and a single large query does not.

use super::blame::Blame;
use crate::source::Owner;

const ITERATORS: [&str; 22] = [
    "all?",
    "any?",
    "collect",
    "count",
    "detect",
    "filter",
    "filter_map",
    "find",
    "find_each",
    "flat_map",
    "group_by",
    "index_by",
    "inject",
    "map",
    "map!",
    "reduce",
    "reject",
    "select",
    "sort_by",
    "sum",
    "times",
    "to_h",
];
const QUERY_OWNERS: [&str; 5] = ["ActiveRecord::", "Sequel::", "PG::", "Mysql2::", "SQLite3::"];
const QUERIES: [&str; 14] = [
    "async_exec",
    "calculate",
    "exec",
    "exec_params",
    "exec_queries",
    "exec_query",
    "execute",
    "exists?",
    "fetch_rows",
    "find_by_sql",
    "find_target",
    "pluck",
    "query",
    "select_all",
];

#[derive(Clone, Copy, Default)]
struct State {
    /// The application has called an iterator, which has not yet called back.
    iterating: bool,
    in_loop: bool,
    queries: bool,
}

#[derive(Clone, Copy)]
enum Role {
    Iterator,
    /// Rails rendering a partial for each record.
    Collection,
    Query,
    Other,
}

fn role(name: &str) -> Role {
    let (owner, method) = name.rsplit_once(['#', '.']).unwrap_or(("", name));
    if method == "collection_with_template" {
        Role::Collection
    } else if QUERIES.contains(&method) && QUERY_OWNERS.iter().any(|known| owner.starts_with(known)) {
        Role::Query
    } else if !name.starts_with("block ") && (method.starts_with("each") || ITERATORS.contains(&method)) {
        Role::Iterator
    } else {
        Role::Other
    }
}

/// By stack.
pub fn queries_in_loops(blame: &Blame) -> Vec<bool> {
    let (merged, tables) = (blame.merged, &blame.merged.tables);
    let is_app = |stack: usize| blame.lines.own[stack] != 0;
    let roles: Vec<_> = tables.functions.iter().map(|function| role(tables.string(function.name))).collect();
    let mut states = vec![State::default(); tables.stacks.len()];
    for (at, node) in tables.stacks.iter().enumerate().skip(1) {
        let mut state = states[node.parent.index()];
        match roles[tables.locations[node.location.index()].function.index()] {
            Role::Iterator if !is_app(at) => state.iterating |= is_app(node.parent.index()),
            Role::Collection => state.iterating = true,
            Role::Query => state.queries |= state.in_loop,
            _ if state.iterating => state.in_loop |= merged.source(node.location).owner == Owner::App,
            _ => {}
        }
        states[at] = state;
    }
    states.into_iter().map(|state| state.queries).collect()
}
