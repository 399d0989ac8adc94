//! Picks out of each report what is new. A thing that merely persists, such as a stale run, a stuck
//! namespace or a dry run's plan, is told when it first appears, and not in every scan.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use tracing::{info, warn};

use super::scan_kind::ScanKind;
use crate::model::GroupId;
use crate::plan::Reason;
use crate::report::{ExpiryLine, Group, Line, Report, Status};

/// How many things are remembered beyond those of the latest scan, while scans keep failing.
pub(super) const MAX_UNCONFIRMED: usize = 50_000;

pub(super) enum Change<'a> {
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
    /// This many groups wait behind a cap.
    Deferred {
        groups: usize,
    },
}

#[derive(Default)]
pub(super) struct ChangeDetector {
    /// What each scan last found, as hashes: with thousands of groups the text would be megabytes.
    known: BTreeMap<ScanKind, HashSet<u64>>,
    /// What the report at hand has shown so far.
    current: HashSet<u64>,
    hasher: RandomState,
}

impl ChangeDetector {
    pub fn changes<'a>(&mut self, kind: ScanKind, report: &'a Report) -> Vec<Change<'a>> {
        let warnings = report.warnings.iter().filter(|warning| self.is_new(warning));
        let mut changes: Vec<_> = warnings.map(|warning| Change::Warning(warning)).collect();
        let mut deferred = 0;
        for (id, group) in &report.groups {
            self.planned(id, group, &mut changes);
            for reason in group.reasons().into_iter().filter(|reason| !reason.is_passing()) {
                if reason == Reason::CapReached {
                    deferred += 1;
                } else if self.is_new((id, topic(&reason))) {
                    changes.push(Change::Held { id, group, reason });
                }
            }
            if group.resources.iter().any(was_sent) {
                changes.push(Change::TearingDown { id, group });
            }
        }
        if deferred > 0 && self.is_new(("deferred", deferred)) {
            changes.push(Change::Deferred { groups: deferred });
        }
        self.remember(kind, report);
        changes
    }

    fn planned<'a>(&mut self, id: &'a GroupId, group: &'a Group, changes: &mut Vec<Change<'a>>) {
        for line in &group.expiries {
            if line.status == Status::Planned && self.is_new(&line.booking) {
                changes.push(Change::WouldExpire { id, line });
            }
        }
        for line in &group.resources {
            if line.status == Status::Planned && self.is_new(&line.id) {
                changes.push(Change::WouldDelete { id, line });
            }
        }
    }

    fn is_new(&mut self, what: impl Hash) -> bool {
        let hash = self.hasher.hash_one(what);
        self.current.insert(hash) && !self.known.values().any(|known| known.contains(&hash))
    }

    /// A scan that was cut short, or could not reach a server, does not show that anything has
    /// ended. So what was known stays known, up to a bound past which it may be told again.
    fn remember(&mut self, kind: ScanKind, report: &Report) {
        let current = std::mem::take(&mut self.current);
        let known = self.known.entry(kind).or_default();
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
fn topic(reason: &Reason) -> &'static str {
    if is_failure(reason) { "failure" } else { reason.code() }
}

pub(super) fn is_failure(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::Failed(_)
            | Reason::ReadFailed(_)
            | Reason::ObjectsLocked(_)
            | Reason::BackingOff { .. }
    )
}

/// Whether this scan sent a delete for the resource, and the server took it.
pub(super) fn was_sent(line: &Line) -> bool {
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
                if reason.needs_attention() {
                    warn!(group = %id, reason = reason.code(), why = %reason, "needs attention");
                } else {
                    info!(group = %id, reason = reason.code(), why = %reason, "held");
                }
            }
            Self::TearingDown { .. } => {}
            Self::Deferred { groups } => {
                info!(groups, reason = Reason::CapReached.code(), "deferred to later scans");
            }
        }
    }
}
