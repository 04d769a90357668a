//! Looks up names with the system's resolver, on a thread that an attempt can walk away from.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;

use tokio::sync::{Mutex, oneshot};

use crate::{fork_guard, system};

#[derive(Default)]
pub struct Resolver {
    /// Held by the lookup's thread, so that a resolver that hangs costs one thread and not one for each attempt.
    turn: Arc<Mutex<()>>,
}

impl Resolver {
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, String> {
        if let Ok(address) = host.parse::<IpAddr>() {
            return Ok(vec![SocketAddr::new(address, port)]);
        }
        let turn = Arc::clone(&self.turn).lock_owned().await;
        let (reply, answer) = oneshot::channel();
        let name = host.to_owned();
        let lookup = move || {
            let _ = reply.send(fork_guard::apart_from_forks(|| (name, port).to_socket_addrs()));
            drop(turn);
        };
        let failed = |error: &dyn std::error::Error| format!("{host} could not be resolved: {error}");
        system::spawn("ddprof-lookup", lookup).map_err(|error| failed(&error))?;
        Ok(answer.await.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?.collect())
    }
}
