//! Sentences that tell the user what is off and why, for `Collector.stats` and for each profile's audit.

use concurrency::Lock;

pub const PREFIX: &str = "[datadog-profiling] ";

/// With labels or errors in them, notes could be endless.
const MAX_NOTES: usize = 64;

/// What has been logged. Forked children inherit it, and so do not repeat their parent.
static LOGGED: Sentences = Sentences(Lock::new(Vec::new()));

/// Writes one line to standard error.
pub fn log(message: &str) {
    vm::os::write_to_stderr(&format!("{PREFIX}{message}\n"));
}

/// A short list in which no sentence stands twice.
#[derive(Default)]
pub struct Sentences(Lock<Vec<String>>);

impl Sentences {
    /// False if the list has the sentence, or is full. If a fork has left the lock held, every sentence is new.
    pub fn add(&self, sentence: &str) -> bool {
        let Some(mut list) = self.0.lock_briefly() else { return true };
        let is_new = list.len() < MAX_NOTES && !list.iter().any(|known| known == sentence);
        list.extend(is_new.then(|| sentence.into()));
        is_new
    }

    /// Adds the sentence, and also logs it, once for the process.
    pub fn warn(&self, sentence: &str) {
        self.add(sentence);
        if LOGGED.add(sentence) {
            log(sentence);
        }
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().clone()
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
