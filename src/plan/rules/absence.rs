//! A clock is only worth something if somebody watched while it ran. So the daemon stores the time
//! beside the clocks, and an old time there means that no daemon ran, or that a restore brought back
//! old clocks. Then nothing that was already waiting is due for `retention.namespace`.

use std::time::Duration;

use jiff::Timestamp;

use crate::plan::elapsed;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attendance {
    /// When a daemon last stored the time.
    pub last_at: Timestamp,
    /// When the last absence was noticed.
    pub back_at: Option<Timestamp>,
}

impl Attendance {
    pub const LONGEST_GAP: Duration = Duration::from_hours(1);

    /// What a daemon's scan makes of the `stored` one.
    ///
    /// `known` is a time that this process has seen stored. One that is older or missing shows a
    /// restore, however young the backup. Before any daemon has run, the newest clock stands in.
    pub fn for_daemon(
        stored: Option<Self>,
        known: Option<Timestamp>,
        newest_clock: Option<Timestamp>,
        now: Timestamp,
    ) -> Self {
        let last = stored.or(newest_clock.map(|last_at| Self { last_at, back_at: None }));
        let was_restored = stored.map(|stored| stored.last_at) < known;
        match last.filter(|last| last.is_recent(now) && !was_restored) {
            Some(last) => last,
            None => Self { last_at: now, back_at: Some(now) },
        }
    }

    /// The same for a command. It notices each absence once, or at a site that has given up its
    /// daemon for a nightly `scan --apply`, nothing would ever be due.
    pub fn for_command(self, now: Timestamp) -> Self {
        let is_noticed = self.back_at > Some(self.last_at);
        if self.is_recent(now) || is_noticed { self } else { Self { back_at: Some(now), ..self } }
    }

    /// A time far ahead means that MongoDB's clock was wrong, so the clocks may be too.
    fn is_recent(&self, now: Timestamp) -> bool {
        elapsed(self.last_at, now).max(elapsed(now, self.last_at)) <= Self::LONGEST_GAP
    }
}
