//! The names that samples give to Ractors.

use std::collections::VecDeque;
use std::sync::Arc;

use concurrency::Lock;
use vm::private::RactorPointer;

use crate::registry::Registry;
use crate::thread::Thread;

/// So many names are remembered for threads that Ractors start later.
const REMEMBERED: usize = 1024;

/// By the number of the Ractor. A Ractor and whoever names it run at once, so either may come first.
#[derive(Default)]
pub struct RactorNames(Lock<VecDeque<(u32, Arc<[u8]>)>>);

impl RactorNames {
    pub fn set(&self, threads: &Registry, (ractor, number): (RactorPointer, u32), name: Arc<[u8]>) {
        let Some(mut names) = self.0.lock_briefly() else { return };
        names.truncate(REMEMBERED - 1);
        names.push_front((number, name.clone()));
        threads.live().filter(|thread| thread.ractor() == ractor).for_each(|thread| thread.set_ractor_name(&name));
    }

    /// For a thread that is in the registry.
    pub fn give(&self, thread: &Thread, number: u32) {
        let names = self.0.lock_briefly();
        let known = names.iter().flat_map(|names| names.iter()).find(|(known, _)| *known == number);
        thread
            .set_ractor_name(&known.map_or_else(|| format!("#{number}").into_bytes().into(), |(_, name)| name.clone()));
    }
}
