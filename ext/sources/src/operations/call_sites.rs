//! Remembers the stacks of operations by their fingerprints, which cost a fraction of a walk.

use capture::PendingStack;
use foldhash::HashMap;
use profile::StackId;
use vm::gc_root::{self, Epoch};

const MAX_SITES: usize = 16_384;

#[derive(Clone, Copy)]
pub struct Site {
    stack: StackId,
    epoch: Epoch,
    /// Only a major collection can free its code, and give those addresses to other code.
    is_old: bool,
}

#[derive(Default)]
pub struct CallSites {
    sites: HashMap<u64, Site>,
    /// The stack that public calls gave last, until it is named.
    pending: Option<(PendingStack, u64, Epoch)>,
}

impl CallSites {
    #[inline]
    pub fn find(&self, fingerprint: u64) -> Option<StackId> {
        let (site, now) = (self.sites.get(&fingerprint)?, gc_root::epoch());
        (site.epoch == now || (site.is_old && site.epoch.major == now.major)).then_some(site.stack)
    }

    pub fn add(&mut self, fingerprint: u64, stack: StackId, is_old: bool) {
        self.insert(fingerprint, Site { stack, epoch: gc_root::epoch(), is_old });
    }

    pub fn expect(&mut self, fingerprint: u64, pending: PendingStack) {
        self.pending = Some((pending, fingerprint, gc_root::epoch()));
    }

    pub fn named(&mut self, named: PendingStack, stack: StackId) {
        if let Some((_, fingerprint, epoch)) = self.pending.take_if(|(pending, ..)| *pending == named) {
            self.insert(fingerprint, Site { stack, epoch, is_old: false });
        }
    }

    fn insert(&mut self, fingerprint: u64, site: Site) {
        if self.sites.len() == MAX_SITES {
            self.sites.clear();
        }
        self.sites.insert(fingerprint, site);
    }
}
