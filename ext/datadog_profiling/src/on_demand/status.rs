//! What `ps` says of a process. It needs no GVL.

use capture::context::Request;
use serde::Serialize;

use crate::profiler::Profiler;

#[derive(Serialize)]
pub struct Status {
    service: String,
    ruby_version: String,
    profiler_version: String,
    state: &'static str,
    mode: &'static str,
    threads: usize,
    oldest_request: Option<UnderWay>,
}

/// A request or a job.
#[derive(serde::Deserialize, Serialize)]
pub struct UnderWay {
    endpoint: Option<String>,
    seconds: f64,
}

impl UnderWay {
    pub fn of(request: &Request, now: u64) -> Self {
        let seconds = now.saturating_sub(request.started_at()) as f64 / 1e9;
        Self { endpoint: request.name().map(|name| name.to_string()), seconds }
    }
}

pub fn of(Profiler { control, sampler, .. }: &Profiler) -> Status {
    let requests = sampler.runtime.threads.live().filter_map(|thread| thread.request());
    let oldest = requests.min_by_key(|request| request.started_at());
    let control = control.lock();
    let state = match (control.collector.is_some(), control.users.iter().any(|user| user.is_remote)) {
        _ if !sampler.parts.is_running() => "failed",
        (true, true) => "profiling, capturing",
        (false, true) => "capturing",
        _ if control.users.is_empty() => "standby",
        _ => "profiling",
    };
    Status {
        service: control.process.service.clone(),
        ruby_version: control.process.ruby_version.clone(),
        profiler_version: control.process.profiler_version.clone(),
        state,
        mode: sampler.triggers.mode(),
        threads: sampler.runtime.threads.live().count(),
        oldest_request: oldest.map(|request| UnderWay::of(&request, vm::os::clock::monotonic())),
    }
}
