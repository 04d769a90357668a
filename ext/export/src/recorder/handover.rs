//! How a forked process that ends soon gives its profile to its parent, in place of an upload of its own.

use std::sync::Arc;

use concurrency::Lock;
use mailbox::Mailbox;
use profile::compression::{self, Compression};
use profile::{Profile, pprof};

const MAX_PLAIN_BYTES: usize = 16 << 20;

/// The latest mailbox, with the ID of the settings that its owner has. It is how a child finds its parent's. Only a
/// thread that holds Ruby's GVL takes this lock, so no fork finds it taken.
static LATEST: Lock<Option<(Arc<Mailbox>, u64)>> = Lock::new(None);

#[derive(Default)]
pub struct Handover {
    own: Option<Arc<Mailbox>>,
    /// Only if this process has its parent's settings, so that the profile goes where it would have gone.
    parents: Option<Arc<Mailbox>>,
}

impl Handover {
    /// Without memory for a mailbox, this process's children deliver for themselves.
    pub fn open(settings_id: u64) -> Self {
        let own = Mailbox::open().ok().map(Arc::new);
        let earlier = std::mem::replace(&mut *LATEST.lock(), own.clone().map(|own| (own, settings_id)));
        Self { own, parents: earlier.filter(|(_, id)| *id == settings_id).map(|(mailbox, _)| mailbox) }
    }

    /// True if the parent has taken it.
    pub fn give(&self, profile: &Profile) -> bool {
        self.parents.as_ref().filter(|mailbox| mailbox.is_parents()).is_some_and(|mailbox| {
            let packed = compression::compress(Compression::Zstd(1), |out| pprof::write(profile, out));
            packed.is_ok_and(|packed| mailbox.post(&packed))
        })
    }

    /// What children have left since the last call.
    pub fn receive(&self) -> impl Iterator<Item = Result<Profile, String>> {
        self.own.iter().flat_map(|mailbox| mailbox.collect()).map(unpack)
    }

    /// The same, after which children deliver for themselves.
    pub fn close(&mut self) -> impl Iterator<Item = Result<Profile, String>> + use<> {
        self.own.take().into_iter().flat_map(|mailbox| mailbox.close()).map(unpack)
    }
}

impl Drop for Handover {
    fn drop(&mut self) {
        drop(self.own.take().map(|mailbox| mailbox.close()));
    }
}

fn unpack(packed: Vec<u8>) -> Result<Profile, String> {
    let plain = compression::decompress(&packed, MAX_PLAIN_BYTES).map_err(|error| format!("is damaged: {error}"))?;
    pprof::decode(&plain).map_err(|error| error.to_string())
}
