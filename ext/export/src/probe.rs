//! Asks the destinations whether they would take a profile.

use concurrency::panics::contain;
use serde::Serialize;

use crate::config::Config;
use crate::destinations::DestinationConfig;

/// What one destination said to [`probe`].
#[derive(Debug, Serialize)]
pub struct Answer {
    pub destination: String,
    pub ok: bool,
    pub detail: String,
}

/// Asks every destination at once whether it would take a profile. It blocks for up to their timeouts.
pub fn probe(config: Config) -> Vec<Answer> {
    let ask = |config: DestinationConfig| {
        let destination = config.open();
        let outcome = contain(|| destination.probe()).and_then(|outcome| outcome);
        Answer { destination: destination.describe(), ok: outcome.is_ok(), detail: outcome.unwrap_or_else(|why| why) }
    };
    std::thread::scope(|scope| {
        let asking: Vec<_> = config.destinations.into_iter().map(|config| scope.spawn(move || ask(config))).collect();
        asking.into_iter().filter_map(|thread| thread.join().ok()).collect()
    })
}
