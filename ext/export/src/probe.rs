//! Asks the destinations whether they would take a profile.

use std::net::SocketAddr;
use std::time::Duration;

use concurrency::panics::contain;
use serde::Serialize;
use tokio::net::{TcpStream, UnixStream};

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

/// Whether anything takes connections at an address of this machine, or at the path of a socket. It answers at once.
pub fn listens(address: &str) -> bool {
    const PATIENCE: Duration = Duration::from_millis(50);
    let connects = async {
        match address.parse::<SocketAddr>() {
            Ok(address) => TcpStream::connect(address).await.is_ok(),
            Err(_) => UnixStream::connect(address).await.is_ok(),
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.is_ok_and(|runtime| runtime.block_on(async { tokio::time::timeout(PATIENCE, connects).await == Ok(true) }))
}
