//! What a server answered, and whether the same request could succeed later.

use std::time::{Duration, SystemTime};

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::RETRY_AFTER;
use tokio::time::timeout;

use crate::failure::Failure;

/// The status has decided the outcome, so the body gets little room and little time.
const MAX_BODY_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_millis(500);
const QUOTED_CHARS: usize = 200;

pub struct Response<'a> {
    pub status: StatusCode,
    pub body: Vec<u8>,
    retry_after: Option<Duration>,
    secrets: &'a [String],
}

impl<'a> Response<'a> {
    pub(super) async fn read(response: hyper::Response<Incoming>, secrets: &'a [String]) -> Self {
        let (head, mut incoming) = response.into_parts();
        let mut body = Vec::new();
        let reading = async {
            while body.len() < MAX_BODY_BYTES
                && let Some(Ok(frame)) = incoming.frame().await
            {
                body.extend(frame.data_ref().into_iter().flatten());
            }
        };
        let _ = timeout(BODY_TIMEOUT, reading).await;
        let retry_after = head.headers.get(RETRY_AFTER).and_then(|value| retry_after(value.to_str().ok()?));
        Self { status: head.status, body, retry_after, secrets }
    }

    /// Fails unless the status is a success. `may_pass` says which statuses are worth another attempt.
    pub fn check(self, may_pass: fn(u16) -> bool) -> Result<Self, Failure> {
        match self.status {
            status if status.is_success() => Ok(self),
            status if may_pass(status.as_u16()) => {
                Err(Failure::Passing { cause: self.summary(), retry_after: self.retry_after })
            }
            _ => Err(Failure::Final(self.summary())),
        }
    }

    /// Timeouts, rate limits and faults of the server.
    pub fn usually_passes(status: u16) -> bool {
        matches!(status, 408 | 425 | 429 | 500 | 502..=504 | 507..)
    }

    /// The outcome of a probe that sent no profile, so that a complaint about the body is a good sign.
    pub fn judge_probe(&self) -> Result<String, String> {
        match self.status.as_u16() {
            200..300 => Ok(format!("it answered {}", self.status)),
            400 | 422 => Ok(format!("it answered {} to an empty upload, as it should", self.status)),
            _ => Err(self.summary()),
        }
    }

    pub fn summary(&self) -> String {
        match self.quote(&String::from_utf8_lossy(&self.body)) {
            text if text.is_empty() => format!("it answered {}", self.status),
            text => format!("it answered {} ({text})", self.status),
        }
    }

    /// The server's words, fit for one line of a log.
    pub fn quote(&self, text: &str) -> String {
        let secrets = self.secrets.iter().filter(|secret| !secret.is_empty());
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "(hidden)"));
        let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == char::REPLACEMENT_CHARACTER);
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ").chars().take(QUOTED_CHARS).collect()
    }
}

/// Seconds, or a date.
fn retry_after(text: &str) -> Option<Duration> {
    match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after("120"), Some(Duration::from_secs(120)));
        let wait = retry_after(&httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600))).unwrap();
        assert!((3500..=3600).contains(&wait.as_secs()));
        for text in ["Sun, 06 Nov 1994 08:49:37 GMT", "-1", "soon", "NaN", "1e999", ""] {
            assert_eq!(retry_after(text), None, "{text}");
        }
    }

    #[test]
    fn a_summary_is_one_short_line_without_secrets() {
        let body = format!("bad key\r\n\x1b[2J s3cret {}", "x".repeat(1000)).into_bytes();
        let response = Response { status: StatusCode::FORBIDDEN, body, retry_after: None, secrets: &["s3cret".into()] };
        let summary = response.summary();
        assert!(summary.starts_with("it answered 403 Forbidden (bad key [2J (hidden) xxx"), "{summary}");
        assert!(summary.len() < 250);
    }
}
