//! How old the evidence behind a write may be.
//!
//! Each read must have been *requested* within the last two seconds: the answer to a slow read may
//! be as old as the request. A server that is slower than that would stop all progress, so it is
//! asked first, the fast ones after it, and the write follows at once.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

const LIFETIME: Duration = Duration::from_secs(2);
/// A read that took longer than this would leave too little of the lifetime to the others.
pub const PROMPT: Duration = Duration::from_secs(1);
/// How long a round with a slow read stays good after its end.
const AT_ONCE: Duration = Duration::from_millis(500);

/// Something that could block a write, and that is read again before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    Records,
    Orders,
    /// Markers and pods.
    Cluster,
    /// A bucket's identity, tags and objects, or an account's policy.
    Storage,
}

#[derive(Clone, Copy, Debug)]
pub struct Asked {
    pub at: Instant,
    /// How long the same read took the time before. One slow answer is a hiccup, and excuses nothing.
    pub last_took: Duration,
}

impl Asked {
    /// Whether another write may still use this read, if it needs `margin` for its other reads.
    pub fn may_be_shared(&self, answered: Instant, now: Instant, margin: Duration) -> bool {
        now + margin.clamp(AT_ONCE, PROMPT) <= self.at + LIFETIME
            || (self.last_took > PROMPT && now <= answered + AT_ONCE / 2)
    }

    /// Whether the next read has to begin, to be answered before this one may no longer be shared.
    pub fn is_ageing(&self, answered: Instant, now: Instant) -> bool {
        let took = answered - self.at;
        took <= AT_ONCE && now + took + AT_ONCE > self.at + LIFETIME
    }
}

/// The batches in which to read the evidence, given how long each kind took last time.
pub fn reading_order(mut evidence: Vec<(Evidence, Duration)>) -> Vec<Vec<Evidence>> {
    evidence.sort_by_key(|(_, took)| Reverse(*took));
    let (slow, prompt): (Vec<_>, Vec<_>) =
        evidence.into_iter().partition(|(_, took)| *took > PROMPT);
    let prompt = prompt.into_iter().map(|(kind, _)| kind).collect();
    slow.into_iter().map(|(kind, _)| vec![kind]).chain([prompt]).collect()
}

/// The last instant at which a write may be sent on a round of reads that ended at `ended`.
pub fn good_until(reads: &[Asked], ended: Instant) -> Instant {
    let limit = |read: &Asked| match read.last_took > PROMPT {
        true => (read.at + LIFETIME).max(ended + AT_ONCE),
        false => read.at + LIFETIME,
    };
    reads.iter().map(limit).min().unwrap_or(ended)
}
