//! A call of `malloc` or its kin. These come from any thread, with or without the GVL, millions of times a second.

use std::sync::Arc;

use accounting::byte_pace::{BytePace, Selection};
use capture::counters::{Loss, charge};
use capture::{Block, SampledBlock, SampledBlocks, Thread, ThreadHandle, Walk};
use concurrency::{Atomic, Lock};
use profile::StackId;
use sources::{MallocUse, Source};
use vm::jobs;
use vm::malloc::{Call, Domain};
use vm::os::{self, clock};
use vm::token::{Gvl, InMalloc};

use super::{Sampler, dispatch};

const MAX_DEFERRED: usize = 16_384;

#[derive(Default)]
struct Traffic {
    pace: BytePace,
    follows_blocks: Atomic<bool>,
}

#[derive(Default)]
pub struct Mallocs {
    /// By domain.
    traffic: [Traffic; 2],
    /// The samples of threads that could not walk their stacks then. A thread without the GVL is in a C method, and
    /// runs the postponed job before it leaves that.
    deferred: Lock<Vec<((ThreadHandle, Domain), SampledBlock)>>,
}

impl Mallocs {
    #[inline]
    pub fn pace(&self, domain: Domain) -> &BytePace {
        &self.traffic[domain as usize].pace
    }

    pub fn use_for(&self, domain: Domain, wanted: Option<MallocUse>) {
        let selection = wanted.map(|wanted| if wanted.is_exact { Selection::All } else { Selection::Some });
        self.traffic[domain as usize].follows_blocks.set(wanted.is_some_and(|wanted| wanted.follows_blocks));
        self.pace(domain).restart(selection.unwrap_or_default(), clock::monotonic());
    }

    pub fn forget_samples(&self) {
        self.deferred.lock().clear();
    }

    /// The longer of the two domains' strides.
    pub fn stride(&self) -> Option<u64> {
        self.traffic.iter().filter_map(|traffic| traffic.pace.stride()).max()
    }

    pub fn advance(&self, interval: u64) {
        self.traffic.iter().for_each(|traffic| traffic.pace.advance(clock::monotonic(), interval));
    }
}

impl Sampler {
    /// For a call that the pace has not skipped, or that resizes a block which may be followed.
    pub fn malloc_called(&self, call: &mut dyn Call) {
        let (runtime, domain) = (&self.runtime, call.domain());
        let (blocks, traffic) = (&runtime.process.blocks, &self.mallocs.traffic[domain as usize]);
        let (resized, growth) = (blocks.take(call.old_address()), call.growth());
        // The size that a followed block had is known to the byte, without the allocator's rounding.
        let bytes = resized.as_ref().map_or(growth, |block| call.size().saturating_sub(block.size()));
        if call.old_address() == 0 {
            call.perform();
        }
        let at = clock::monotonic();
        let weigh = || traffic.pace.weigh(call.lane(), bytes, at, runtime.interval());
        let weight = (!runtime.is_allocating_its_own()).then(weigh).flatten();
        // Performs the call, and gives the sample if there is one.
        let finish = || {
            let (address, size) = (call.perform(), call.size());
            if address == 0 {
                resized.filter(|_| size > 0).inspect(|block| blocks.put(block.clone(), block.address(), None));
                return None;
            }
            drop(blocks.take(address));
            let block = resized.or_else(|| (weight.is_some() && traffic.follows_blocks.get()).then(Block::new));
            let link = block.as_ref().map(Arc::downgrade).unwrap_or_default();
            block.into_iter().for_each(|block| blocks.put(block, address, Some(size)));
            weight.map(|bytes| SampledBlock { bytes, block: link, at })
        };
        if weight.is_none() {
            return drop(finish());
        }
        self.sample_block(domain, finish);
        let counters = runtime.counters();
        charge(if traffic.pace.follows_interval() { &counters.sampling_ns } else { &counters.hooks_ns }, at);
    }

    /// A stack is walked before `finish`, while nothing of Ruby's points at a block that has moved.
    fn sample_block(&self, domain: Domain, finish: impl FnOnce() -> Option<SampledBlock>) {
        let runtime = &self.runtime;
        let Some(thread) = self.calling_thread() else {
            return self.share_without_stack(domain, StackId::IN_NATIVE_CODE, finish());
        };
        // SAFETY: that is where this runs, and the VM outlives its threads.
        let token = unsafe { InMalloc::assume() };
        let holder =
            runtime.private_vm().filter(|vm| vm.has_single_ractor() && vm.gvl_owner(&token) == Some(thread.pointer()));
        let Some(vm) = holder.filter(|_| !thread.clock.is_ready()) else {
            return finish().into_iter().for_each(|sampled| self.defer_block(&token, thread, domain, sampled));
        };
        let Some(hook) = vm.still_in_malloc(&token, thread.pointer()) else {
            return self.share_without_stack(domain, StackId::IN_NATIVE_CODE, finish());
        };
        // SAFETY: the registry keeps its threads alive.
        if domain == Domain::Ruby && unsafe { vm.may_be_evacuating(&hook, thread.pointer()) } {
            return drop(finish());
        }
        if let Some(mut walk) = Walk::of(runtime, &hook, thread) {
            self.share_blocks(Some(thread), &mut walk, SampledBlocks { domain, all: finish().as_slice() });
        }
    }

    /// It asks Ruby nothing, as the caller may be a thread that is beginning or ending. With M:N threads, several can
    /// have run on this native thread last, and then only the holder of the GVL is known for sure.
    fn calling_thread(&self) -> Option<&Thread> {
        let native = os::native_thread_id();
        let is_caller = |thread: &&Thread| thread.clock.native_thread() == native;
        self.runtime.gvl_holder().filter(is_caller).or_else(|| {
            let mut callers = self.runtime.threads.live().filter(is_caller);
            callers.next().filter(|_| callers.next().is_none())
        })
    }

    fn share_blocks(&self, thread: Option<&Thread>, walk: &mut Walk, sampled: SampledBlocks) {
        if !sampled.all.is_empty() {
            dispatch!(self, |source| source.blocks_sampled(&self.runtime, thread, walk, sampled));
        }
    }

    fn share_without_stack(&self, domain: Domain, placeholder: StackId, sampled: Option<SampledBlock>) {
        let mut walk = Walk::without_thread(&self.runtime, placeholder);
        self.share_blocks(None, &mut walk, SampledBlocks { domain, all: sampled.as_slice() });
    }

    fn defer_block(&self, token: &InMalloc, thread: &Thread, domain: Domain, sampled: SampledBlock) {
        let deferred = self.mallocs.deferred.lock_briefly().filter(|deferred| deferred.len() < MAX_DEFERRED);
        match deferred.zip(thread.handle()) {
            Some((mut deferred, handle)) => deferred.push(((handle, domain), sampled)),
            None => {
                self.runtime.counters().lose(Loss::NamingBacklogFull, 1);
                self.share_without_stack(domain, StackId::SKIPPED, Some(sampled));
            }
        }
        jobs::request(token);
    }

    /// Walks each thread of the caller's Ractor that has deferred samples, once for each domain.
    pub(super) fn sample_deferred_blocks(&self, gvl: &Gvl, running: &Thread) {
        let runtime = &self.runtime;
        let is_within_reach =
            |handle| runtime.threads.get(handle).is_none_or(|thread| thread.ractor() == running.ractor());
        let mut deferred: Vec<_> =
            self.mallocs.deferred.lock().extract_if(.., |entry| is_within_reach(entry.0.0)).collect();
        while let Some(&(caller @ (handle, domain), _)) = deferred.first() {
            let all: Vec<_> = deferred.extract_if(.., |entry| entry.0 == caller).map(|(_, sampled)| sampled).collect();
            let thread = runtime.threads.get(handle);
            let walk = thread.and_then(|thread| Walk::of(runtime, gvl, thread));
            let mut walk = walk.unwrap_or_else(|| Walk::without_thread(runtime, StackId::UNATTRIBUTED));
            self.share_blocks(thread, &mut walk, SampledBlocks { domain, all: &all });
        }
    }
}
