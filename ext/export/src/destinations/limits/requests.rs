//! Sends each profile type in a request of its own.
//!
//! Pyroscope takes or refuses each type of a request separately, and answers with one status for all. With one type
//! to a request, a refusal says exactly what has to be sent again.

use std::time::Duration;

use super::MAX_BYTES;
use crate::destinations::Part;
use crate::failure::Failure;
use crate::http::Response;
use crate::reduce::Encoded;

/// A tenant's default is 4 MiB.
const BYTES_PER_SECOND: f64 = 4_000_000.0;

/// Past the first burst, each request waits until the rate limit has room for it.
pub fn paced(content_type: &str, requests: Vec<Encoded>) -> Vec<Part> {
    let mut burst = MAX_BYTES;
    let part = |Encoded { bytes, size }| {
        let pause = Duration::from_secs_f64(size.saturating_sub(burst) as f64 / BYTES_PER_SECOND);
        burst = burst.saturating_sub(size);
        Part { pause, ..Part::new(content_type, bytes) }
    };
    requests.into_iter().map(part).collect()
}

/// Like [`Response::check`], but a complaint about one type leaves the others their chance.
pub fn check(response: Response<'_>, may_pass: fn(u16) -> bool) -> Result<Response<'_>, Failure> {
    // The rate limit is applied before anything is stored. The limit on series is met after some have been.
    let is_partly_stored = || String::from_utf8_lossy(&response.body).contains("series limit exceeded");
    match response.status.as_u16() {
        400 | 413 | 422 => Err(Failure::OfPart(response.summary())),
        429 if is_partly_stored() => Err(Failure::OfPart(response.summary())),
        _ => response.check(may_pass),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_past_the_burst_waits() {
        let requests = [900_000, 600_000, 800_000, 1_000_000].map(|size| Encoded { bytes: Vec::new(), size });
        let pauses: Vec<_> = paced("", requests.into()).iter().map(|part| part.pause.as_millis()).collect();
        assert_eq!(pauses, [0, 0, 100, 250]);
    }
}
