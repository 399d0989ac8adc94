//! Picks out of each report what is new. A thing that merely persists, such as a stale run, a stuck
//! namespace or a dry run's plan, is told when it first appears, and not in every scan.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use tracing::{info, warn};

use crate::daemon::status::reasons;
use crate::daemon::status::scan_kind::ScanKind;
use crate::model::text::time;
use crate::model::{GroupId, Order};
use crate::plan::Reason;
use crate::report::{ExpiryLine, Group, Line, Report, Status};

/// How many things are remembered beyond those of the latest scan, while scans keep failing.
pub const MAX_UNCONFIRMED: usize = 50_000;

pub enum Change<'a> {
    Warning(&'a str),
    WouldExpire {
        id: &'a GroupId,
        line: &'a ExpiryLine,
    },
    WouldDelete {
        id: &'a GroupId,
        line: &'a Line,
    },
    Held {
        id: &'a GroupId,
        group: &'a Group,
        reason: Reason,
    },
    /// This scan sent deletes for the group.
    TearingDown {
        id: &'a GroupId,
        group: &'a Group,
    },
    /// So many groups, and so many bookings whose groups were not read, wait behind a cap.
    Deferred {
        groups: usize,
        bookings: usize,
    },
    Paused(&'a Order),
    /// No pause is left. `by` is the `resume` that ended the last one, if one did.
    Resumed {
        by: Option<&'a Order>,
        why: &'static str,
    },
}

/// Hashes of the group that it is about, if any, and of what was found.
type Fact = (u64, u64);

#[derive(Default)]
pub struct ChangeDetector {
    /// What each scan last found, as hashes: with thousands of groups the text would be megabytes.
    known: BTreeMap<ScanKind, HashSet<Fact>>,
    /// What the report at hand has shown so far.
    current: HashSet<Fact>,
    hasher: RandomState,
}

impl ChangeDetector {
    pub fn changes<'a>(&mut self, kind: ScanKind, report: &'a Report) -> Vec<Change<'a>> {
        let warnings = report.warnings.iter().filter(|warning| self.is_new(None, warning));
        let mut changes: Vec<_> = warnings.map(|warning| Change::Warning(warning)).collect();
        let (mut groups, bookings) = (0, report.deferred_bookings);
        for (id, group) in &report.groups {
            self.planned(id, group, &mut changes);
            for reason in reasons::shown(group).into_iter().filter(|reason| !reason.is_passing()) {
                match reason {
                    // These hold many groups for one cause, which is told once for them all.
                    Reason::CapReached => groups += 1,
                    Reason::Paused(_) => {}
                    reason if self.is_new(Some(id), topic(&reason)) => {
                        changes.push(Change::Held { id, group, reason })
                    }
                    _ => {}
                }
            }
            if group.resources.iter().any(was_sent) {
                changes.push(Change::TearingDown { id, group });
            }
        }
        if groups + bookings > 0 && self.is_new(None, ("deferred", groups, bookings)) {
            changes.push(Change::Deferred { groups, bookings });
        }
        self.remember(kind, report);
        changes
    }

    fn planned<'a>(&mut self, id: &'a GroupId, group: &'a Group, changes: &mut Vec<Change<'a>>) {
        for line in &group.expiries {
            if line.status == Status::Planned && self.is_new(Some(id), &line.booking) {
                changes.push(Change::WouldExpire { id, line });
            }
        }
        for line in &group.resources {
            if line.status == Status::Planned && self.is_new(Some(id), &line.id) {
                changes.push(Change::WouldDelete { id, line });
            }
        }
    }

    fn is_new(&mut self, about: Option<&GroupId>, what: impl Hash) -> bool {
        let hash = (self.hasher.hash_one(about), self.hasher.hash_one(what));
        self.current.insert(hash) && !self.known.values().any(|known| known.contains(&hash))
    }

    /// A scan that was cut short, or could not reach a server, does not show that anything has
    /// ended. So what was known stays known, up to a bound past which it may be told again.
    fn remember(&mut self, kind: ScanKind, report: &Report) {
        let (mut current, known) =
            (std::mem::take(&mut self.current), self.known.entry(kind).or_default());
        let unseen: HashSet<_> =
            report.idle.iter().map(|id| self.hasher.hash_one(Some(id))).collect();
        current.extend(known.iter().filter(|(group, _)| unseen.contains(group)));
        let saw_everything = report.complete && report.errors.is_empty();
        if saw_everything || known.difference(&current).count() > MAX_UNCONFIRMED {
            *known = current;
        } else {
            known.extend(current);
        }
    }

    #[cfg(test)]
    pub fn remembered(&self) -> usize {
        self.known.values().map(HashSet::len).sum()
    }
}

/// A failure, its back-off and its retries are one topic, and so are told once.
pub fn topic(reason: &Reason) -> &'static str {
    if is_failure(reason) { "failure" } else { reason.code() }
}

pub fn is_failure(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::Failed(_)
            | Reason::ReadFailed(_)
            | Reason::ObjectsLocked(_)
            | Reason::DeleteDenied
            | Reason::BackingOff { .. }
    )
}

/// Whether this scan sent a delete for the resource, and the server took it.
pub fn was_sent(line: &Line) -> bool {
    line.was_tried && matches!(line.status, Status::Gone | Status::Pending)
}

impl Change<'_> {
    pub fn log(&self) {
        match self {
            Self::Warning(warning) => warn!("{warning}"),
            Self::WouldExpire { id, line: ExpiryLine { booking, from, to, .. } } => {
                info!(group = %id, %booking, %from, %to, "would expire");
            }
            Self::WouldDelete { id, line } => {
                info!(group = %id, kind = %line.id.kind, name = line.id.name, "would delete");
            }
            Self::Held { id, group, reason } => {
                // The scan logs each delete that it tries, with the reason if it goes wrong.
                let mut tried = group.resources.iter().filter(|line| line.was_tried);
                if tried.any(|line| line.reason.as_ref() == Some(reason)) {
                    return;
                }
                let due_at = group.due_at(reason).map(time);
                if reason.needs_attention() {
                    warn!(group = %id, reason = reason.code(), why = %reason, due_at, "needs attention");
                } else if reason.is_waiting() {
                    info!(group = %id, reason = reason.code(), due_at, "waiting");
                } else {
                    info!(group = %id, reason = reason.code(), why = %reason, due_at, "held");
                }
            }
            Self::Deferred { groups, bookings } => {
                let [groups, bookings] =
                    [groups, bookings].map(|count| Some(*count).filter(|count| *count > 0));
                info!(
                    groups,
                    bookings,
                    reason = Reason::CapReached.code(),
                    "deferred to later scans"
                );
            }
            Self::Paused(pause) => {
                let until = pause.until().map(time);
                warn!(by = pause.by, why = pause.why, until, "the site is paused");
            }
            Self::Resumed { by: Some(resume), .. } => {
                info!(by = resume.by, why = resume.why, "the site is resumed")
            }
            Self::Resumed { by: None, why } => info!(why, "the site is resumed"),
            // Each delete has a line of its own.
            Self::TearingDown { .. } => {}
        }
    }
}
