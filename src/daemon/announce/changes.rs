//! Finds what is new in each report. A lasting condition, such as a stale run, a stuck namespace or
//! a dry run's plan, is reported when it first appears, and not in every scan.

use std::collections::BTreeSet;

use tracing::{info, warn};

use crate::daemon::status::state::DaemonState;
use crate::model::text::time;
use crate::model::{GroupId, Order};
use crate::plan::Reason;
use crate::report::{ExpiryLine, Group, Line, Report, Status};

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
    /// This scan sent deletes for the run.
    TearingDown {
        id: &'a GroupId,
        group: &'a Group,
    },
    /// So many runs, and so many bookings whose runs were not read, wait behind a cap.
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

/// What the report shows that the runs' last statuses, and the last scans' warnings, did not.
pub fn in_report<'a>(report: &'a Report, state: &DaemonState) -> Vec<Change<'a>> {
    let last_scans = || state.workers.values().filter_map(|worker| worker.last.as_ref());
    let warnings =
        report.warnings.iter().filter(|it| !last_scans().any(|last| last.warnings.contains(it)));
    let (mut changes, nothing) =
        (Vec::from_iter(warnings.map(|it| Change::Warning(it))), Group::default());
    for (id, group) in &report.groups {
        let last = state.runs.status(id).map_or(&nothing, |status| &status.group);
        for line in group.expiries.iter().filter(|line| line.status == Status::Planned) {
            let was_planned = last
                .expiries
                .iter()
                .any(|it| (&it.booking, it.status) == (&line.booking, line.status));
            changes.extend((!was_planned).then_some(Change::WouldExpire { id, line }));
        }
        for line in group.resources.iter().filter(|line| line.status == Status::Planned) {
            let was_planned =
                last.resources.iter().any(|it| (&it.id, it.status) == (&line.id, line.status));
            changes.extend((!was_planned).then_some(Change::WouldDelete { id, line }));
        }
        let mut known = BTreeSet::from_iter(last.reasons().iter().map(topic));
        for reason in group.reasons() {
            // These two block many runs for one cause, which is reported once for them all.
            let is_of_site = matches!(reason, Reason::CapReached | Reason::Paused(_));
            if !reason.is_passing() && !is_of_site && known.insert(topic(&reason)) {
                changes.push(Change::Held { id, group, reason });
            }
        }
        if group.resources.iter().any(was_sent) {
            changes.push(Change::TearingDown { id, group });
        }
    }
    changes
}

/// How many runs, and how many bookings whose runs were not read, wait behind a cap.
pub fn deferred(state: &DaemonState) -> Option<(usize, usize)> {
    let all =
        *state.backlog.groups_by_reason.get(Reason::CapReached.code()).filter(|all| **all > 0)?;
    Some((all - state.backlog.deferred_bookings, state.backlog.deferred_bookings))
}

/// A failure, its back-off and its retries are one topic, and so are reported once.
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
                    info!(group = %id, reason = reason.code(), why = %reason, due_at, "kept");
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
