//! No deletion without warning: a resource is deleted only at a deadline that was stored, and so
//! shown by `list`, a warning period before. One formula covers every way in which a deadline could
//! jump closer, such as a cleared keep, a lost marker or a corrected setting:
//!
//! ```text
//! deadline = max(what the rules give, min(the stored deadline, now + warning period))
//! ```

use std::time::Duration;

use jiff::Timestamp;

use crate::model::{GroupId, Kind, Location, Resource, ResourceId};
use crate::plan::{Pauses, Policy, Reason, Stored, after, elapsed};

/// The warning period is this, or the resource's retention if that is shorter.
pub const LONGEST_WARNING: Duration = Duration::from_hours(24);

/// One resource's stored deadline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deadline {
    pub location: Location,
    /// The resource's kind, name and UID.
    pub resource: Box<str>,
    pub stored_at: Timestamp,
    /// Without the pauses since `stored_at`. `None` while the resource is protected with no end.
    pub due_at: Option<Timestamp>,
    /// When the last release was given that has skipped its warning. Each release does so once, so
    /// a marker that is added and lost afterwards still gives a warning.
    pub released_at: Option<Timestamp>,
}

/// How one resource is warned about.
pub struct Warning<'a> {
    pub location: Location,
    pub resource: Box<str>,
    /// The run's stored deadlines.
    pub stored: &'a [Deadline],
    pub retention: Duration,
    /// When the latest release was given that ends this resource's retention.
    pub released_at: Option<Timestamp>,
    pub is_backdated: bool,
    pub pauses: &'a Pauses,
    pub now: Timestamp,
}

impl Policy {
    /// What a resource's deadline is stored under. Erasing a disk needs a warning of its own.
    pub fn deadline_key(&self, resource: &Resource) -> Box<str> {
        let ResourceId { kind, name, uid, .. } = &resource.id;
        let erase = if self.erases_by_patch(resource) { "/erase" } else { "" };
        format!("{kind}/{name}/{}{erase}", uid.as_deref().unwrap_or("-")).into()
    }
}

impl Deadline {
    /// The deadline, moved by the pauses since it was stored.
    pub fn current(&self, pauses: &Pauses) -> Option<Timestamp> {
        Some(pauses.after(self.stored_at, elapsed(self.stored_at, self.due_at?)))
    }
}

impl Warning<'_> {
    /// Applies the formula to the deadline that the rules give, which is the end of these `holds`.
    /// Returns the end of the warning if that is later, and the deadline to store.
    pub fn apply(self, holds: &[Reason], was_read: bool) -> (Option<Timestamp>, Option<Deadline>) {
        let Self { location, resource, pauses, now, released_at, .. } = self;
        let stored =
            self.stored.iter().find(|it| it.resource == resource && it.location == location);
        let (current, last_release) =
            (stored.and_then(|it| it.current(pauses)), stored.and_then(|it| it.released_at));

        let is_kept =
            holds.iter().any(|it| matches!(it, Reason::KeepOrder(_) | Reason::KeepMarker { .. }));
        let is_skipped = (self.is_backdated || released_at > last_release) && !is_kept;
        let period = if is_skipped { Duration::ZERO } else { self.retention.min(LONGEST_WARNING) };
        let warned = current.unwrap_or(Timestamp::MAX).min(pauses.after(now, period));
        let by_rules = latest_end(now, holds.iter().filter(|hold| !hold.only_delays()));
        let due = by_rules.map(|by_rules| by_rules.max(warned));

        // Stored times have whole milliseconds.
        let millis = |time: Option<Timestamp>| time.map(|time| time.max(now).as_millisecond());
        let is_unchanged =
            stored.is_some() && millis(current) == millis(due) && released_at <= last_release;
        // What could not be read may have a marker, so its deadline can only move later.
        let comes_closer = due.is_some_and(|due| current.is_none_or(|current| due < current));
        let to_store = match is_unchanged || (!was_read && comes_closer) {
            true => stored.cloned(),
            false => Some(Deadline {
                location,
                resource,
                stored_at: now,
                due_at: due.map(|due| after(now, pauses.unpaused(now, due))),
                released_at: released_at.max(last_release),
            }),
        };
        (due.filter(|_| due > by_rules), to_store)
    }
}

impl Stored {
    /// Whether a bucket of the run may be in its warning period. Every scan must then read its tags,
    /// because a marker that no scan has seen gives no new warning when it is lost.
    pub fn warns_of_a_bucket(&self, group: &GroupId, now: Timestamp) -> bool {
        let deadlines = self.timers_of(group).into_iter().flat_map(|timers| &timers.deadlines);
        let kind: &str = Kind::Bucket.into();
        let of_buckets = deadlines.filter(|it| it.resource.starts_with(kind));
        of_buckets.filter_map(|it| it.due_at).any(|due| due <= after(now, LONGEST_WARNING))
    }
}

/// The latest of `due` and the ends of these holds, or `None` while one of them has no end. Every
/// deadline that is shown anywhere comes from here.
pub fn latest_end<'a>(
    due: Timestamp,
    holds: impl IntoIterator<Item = &'a Reason>,
) -> Option<Timestamp> {
    holds.into_iter().try_fold(due, |due, hold| Some(due.max(hold.until()?)))
}

impl Reason {
    /// Whether it stops a delete for now without protecting the resource, which keeps its deadline.
    pub fn only_delays(&self) -> bool {
        matches!(
            self,
            Self::LifeUnchecked(_)
                | Self::ReadFailed(_)
                | Self::TooLarge
                | Self::Interrupted
                | Self::NotInPlan
                | Self::BackingOff { .. }
        )
    }
}
