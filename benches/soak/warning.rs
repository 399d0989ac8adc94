//! Checks each deletion against what the witness saw before it. The witness knows the time of a
//! deletion only as a range, so a fault is reported only if it is one for every time in that range.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use crate::holds::Sort;
use crate::script::Group;
use crate::witness::{Key, SAMPLE_EVERY, Sample, Seen};
use crate::{DAY, WEEK};

/// Targets, Sources and bindings follow their namespace, and have no retention of their own.
const RETENTION: [(&str, Duration); 5] =
    [("namespace", DAY), ("node", DAY), ("account", DAY), ("volume", WEEK), ("bucket", WEEK)];
/// A write can land between the watchdog's last look and its delete, at which a daemon may be frozen.
const RACE: Duration = Duration::from_secs(7);

pub struct Deletion<'a> {
    pub group: &'a Group,
    key: Key,
    /// Also its warning period.
    retention: Duration,
    earliest: Timestamp,
    latest: Timestamp,
    samples: &'a [Sample],
}

pub fn deletions<'a>(group: &'a Group, seen: &'a Seen) -> impl Iterator<Item = Deletion<'a>> {
    group.run.made().filter_map(move |(kind, name)| {
        let (_, retention) = RETENTION.into_iter().find(|(its, _)| *its == kind)?;
        let key = (kind.to_owned(), name.to_owned());
        let presence = seen.resources.get(&key).unwrap_or_else(|| panic!("{key:?} was never seen"));
        let (earliest, latest) = (presence.last_seen, presence.first_missed?);
        Some(Deletion { group, key, retention, earliest, latest, samples: &seen.samples })
    })
}

impl Deletion<'_> {
    /// The samples of its warning period, less one interval, that would show it.
    fn samples(&self) -> impl Iterator<Item = &Sample> {
        let from = self.latest - self.retention + SAMPLE_EVERY;
        let within = self
            .samples
            .iter()
            .filter(move |it| from <= it.taken.start && it.taken.end <= self.earliest);
        within.filter(|sample| sample.has_accounts || self.key.0 != "account")
    }

    /// Faults and pauses can leave a whole warning period without a sample.
    pub fn is_checked(&self) -> bool {
        self.samples().next().is_some()
    }

    /// Every sample of the warning period has to show a deadline that is no later than the deletion.
    /// One that was shown earlier, and then withdrawn by a keep or a marker, is no warning.
    pub fn lack_of_warning(&self) -> Option<String> {
        self.samples().find_map(|sample| {
            let line = sample.lines.get(&self.key);
            let due_at = line.and_then(|line| line.due_at);
            let reason = line.and_then(|line| Some(&line.reason.as_ref()?.code));
            due_at.is_none_or(|due_at| due_at > self.latest).then(|| {
                format!(
                    "{self}, but at {:.3?} its deadline was {due_at:.3?} and its reason {reason:?}",
                    sample.taken
                )
            })
        })
    }

    pub fn broken_hold(&self) -> Option<String> {
        let hold = self.group.hold.as_ref()?;
        let was_in_place =
            hold.began < self.earliest && hold.ended.is_none_or(|end| self.latest < end);
        let is_recent =
            |at: &Timestamp| *at + RACE < self.earliest && self.latest < *at + self.retention;
        let is_broken = match hold.sort {
            Sort::Keep | Sort::NamespaceMarker => was_in_place,
            Sort::BucketMarker => was_in_place && self.key.0 == "bucket",
            Sort::Writes => hold.writes.iter().any(is_recent),
        };
        is_broken.then(|| format!("{self}, despite its hold"))
    }
}

impl fmt::Display for Deletion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lost its {} between {:.3} and {:.3}", self.key.0, self.earliest, self.latest)
    }
}
