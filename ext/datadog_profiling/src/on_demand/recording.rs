//! A recording for `capture` or `top --live`. It lasts as long as its call does, so it ends however the caller ends.

use std::time::{Duration, Instant};

use channel::{Connection, Heard};
use profile::Profile;
use recording::{Ended, RecordingId, Scope};
use serde::{Deserialize, Serialize};
use vm::{gc, jobs};

use super::errand::{Errand, in_session};
use crate::lifecycle::Session;
use crate::periods::Next;
use crate::profiler::Profiler;
use crate::{memory, standby};

const MAX_AT_ONCE: usize = 4;
/// How long a thread gets to come to a safe point: for what can be done without it, and for what cannot.
const SHORT_WAIT: Duration = Duration::from_millis(100);
const LONG_WAIT: Duration = Duration::from_secs(10);
/// A search for retainers ends by itself before that.
const LONGEST_SEARCH: Duration = Duration::from_secs(150);

const GC_IS_OFF: &str = "the heap lacks what no collection has judged, because GC is disabled";
const NO_RUBY_RAN: &str = "the heap lacks what no collection has judged, because no Ruby code ran at the end";

/// What is recorded beside time and operations.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub struct Wanted {
    allocations: bool,
    heap: bool,
    retainers: bool,
    native_memory: bool,
    native: bool,
    exceptions: bool,
}

#[derive(Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
enum Step {
    /// The caller is still there.
    Wait,
    /// Send the period so far, and begin another.
    Cut,
    Finish,
}

/// A period comes with it as pprof, where one was asked for and the recording has begun.
#[derive(Default, Serialize)]
struct Answer {
    has_begun: bool,
    is_last: bool,
    warning: Option<&'static str>,
}

struct Recording {
    profiler: &'static Profiler,
    wanted: Wanted,
    /// It is there until some thread has run Ruby code, and so has opened the recording.
    opening: Option<Errand<Result<RecordingId, String>>>,
    id: Option<RecordingId>,
}

pub fn serve(profiler: &'static Profiler, connection: &mut Connection, wanted: Wanted) -> Result<(), String> {
    let opening = Errand::post(profiler, move |gvl| in_session(profiler, gvl, |session| open(session, wanted)));
    let (mut recording, mut heard) =
        (Recording { profiler, wanted, opening: Some(opening), id: None }, Heard::Request(Step::Wait));
    loop {
        if !profiler.sampler.parts.is_running() && !matches!(heard, Heard::Ending) {
            return Err("profiling is off in this process, after a failure that its log names".into());
        }
        let mut answer = Answer { has_begun: recording.has_begun()?, ..Answer::default() };
        let period = match heard {
            Heard::Nothing => return Ok(()),
            Heard::Request(Step::Wait) => None,
            Heard::Request(Step::Cut) => recording.flush().end_period(Next::AnotherPeriod),
            Heard::Request(Step::Finish) | Heard::Ending => {
                (answer.is_last, answer.warning) = (true, recording.judge_heap(connection).err());
                // A process that is ending has flushed, and keeps the GVL.
                if matches!(heard, Heard::Ending) { &recording } else { recording.flush() }.end_period(Next::Nothing)
            }
        };
        let mut pprof = memory::Buffer::default();
        let written = period.map(Profile::from).map_or(Ok(()), |mut profile| {
            digests::add_to(&mut profile);
            profile::pprof::write(&profile, &mut pprof)
        });
        written.map_err(|_| "the process is out of memory")?;
        if answer.is_last {
            recording.close();
        }
        if !connection.answer(&answer, &pprof.0) || answer.is_last {
            return Ok(());
        }
        heard = connection.hear();
    }
}

fn open(session: &mut Session, wanted: Wanted) -> Result<RecordingId, String> {
    if session.control.users.iter().filter(|user| user.is_remote).count() >= MAX_AT_ONCE {
        return Err(format!("{MAX_AT_ONCE} captures are under way already"));
    }
    let mut sampling = session.control.usual_sampling().ok_or("the profiler has stopped")?.clone();
    let heap = wanted.heap || wanted.retainers;
    for (name, is_on) in [
        ("allocation_enabled", wanted.allocations || heap),
        ("allocation_exact", false),
        ("heap_enabled", heap),
        ("retainers", wanted.retainers),
        ("native_memory_enabled", wanted.native_memory),
        ("native_frames", wanted.native),
        ("exception_enabled", wanted.exceptions),
    ] {
        sampling.for_sources.set_flag(name, is_on);
    }
    let id = session.join(sampling)?;
    session.control.user(id).into_iter().for_each(|user| user.is_remote = true);
    session.open_recording(id, Scope::Process, session.control.process.clone());
    Ok(id)
}

impl Recording {
    fn has_begun(&mut self) -> Result<bool, String> {
        if let Some(opened) = self.opening.as_ref().and_then(|opening| opening.wait(SHORT_WAIT)) {
            self.opening = None;
            self.id = Some(opened?);
        }
        Ok(self.id.is_some())
    }

    /// Has all that has happened so far queued.
    fn flush(&self) -> &Self {
        let (profiler, Some(id)) = (self.profiler, self.id) else { return self };
        let flush = move |gvl: &_| in_session(profiler, gvl, |session| session.flush(id));
        if Errand::post(profiler, flush).within(SHORT_WAIT).is_none() {
            profiler.sampler.scan_from_outside();
        }
        self
    }

    fn end_period(&self, next: Next) -> Option<Ended> {
        self.profiler.periods.lock().end(&self.profiler.sampler, self.id?, next)
    }

    /// What the stretch has dropped is told from what it keeps by a full collection, which its profile does not count.
    fn judge_heap(&self, connection: &Connection) -> Result<(), &'static str> {
        let (profiler, Wanted { heap, retainers, native_memory, .. }) = (self.profiler, self.wanted);
        let Some(id) = self.id.filter(|_| heap || retainers || native_memory) else { return Ok(()) };
        retainers.then(jobs::clean_stack_for_next);
        let collection = Errand::post(profiler, move |gvl| {
            in_session(profiler, gvl, |session| session.stop_recording(id));
            let has_collected = gc::collect(gvl);
            retainers.then(|| profiler.sampler.begin_slow_work(gvl));
            has_collected
        });
        let (started, mut outcome) = (Instant::now(), None);
        while outcome.is_none() && started.elapsed() < LONG_WAIT && connection.is_still_wanted() {
            outcome = collection.wait(SHORT_WAIT);
        }
        let has_collected = outcome.or_else(|| collection.withdraw()).ok_or(NO_RUBY_RAN)?;
        while retainers && !profiler.sampler.is_settled() {
            if started.elapsed() > LONGEST_SEARCH || !connection.is_still_wanted() {
                return Err("the retainers are missing, because the search did not end in time");
            }
            std::thread::sleep(SHORT_WAIT / 4);
        }
        if has_collected || retainers { Ok(()) } else { Err(GC_IS_OFF) }
    }

    /// Samples stop at once. Hooks can be removed only with the GVL, so in an idle process they stay until one fires.
    fn close(&mut self) {
        let profiler = self.profiler;
        let Some(id) = self.id.take().or_else(|| self.opening.take()?.withdraw()?.ok()) else { return };
        let mut control = profiler.control.lock();
        profiler.periods.lock().recordings.remove(id);
        control.users.retain(|user| user.id != id);
        if control.users.is_empty() {
            standby::rest(&profiler.sampler, &mut control);
        }
        drop(control);
        Errand::post(profiler, move |gvl| in_session(profiler, gvl, |session| session.leave(id))).wait(SHORT_WAIT);
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.close();
    }
}
