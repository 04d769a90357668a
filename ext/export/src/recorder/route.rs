//! When and where profiles go.

use std::sync::Arc;
use std::time::Duration;

use super::handover::Handover;
use crate::destinations::{Destination, DestinationConfig};
use crate::outbox::Outbox;
use crate::{Config, Warn};

pub type Outboxes = Arc<[Arc<Outbox>]>;

#[derive(Default)]
pub struct Route {
    pub period: Option<Duration>,
    pub outboxes: Outboxes,
    pub handover: Handover,
}

impl Route {
    pub fn new(period: Option<Duration>, destinations: Vec<Box<dyn Destination>>, warn: Warn) -> Self {
        let outbox = |destination| Outbox::new(destination, period.unwrap_or_default(), warn);
        Self { period, outboxes: destinations.into_iter().map(outbox).collect(), handover: Handover::default() }
    }

    pub fn open(Config { upload_period, destinations, settings_id, .. }: Config, warn: Warn) -> Self {
        let route =
            Self::new(Some(upload_period), destinations.into_iter().map(DestinationConfig::open).collect(), warn);
        let uploads = route.outboxes.iter().any(|outbox| outbox.destination.is_remote());
        Self { handover: if uploads { Handover::open(settings_id) } else { Handover::default() }, ..route }
    }
}
