//! Says each standing thing once. Actions are logged as they happen; what merely persists (a stale
//! run, a stuck namespace, a dry run's plan) is told when it first appears, and not every scan.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, Hash, RandomState};

use tokio::sync::mpsc;
use tracing::{error, info, warn};

use super::board::ScanKind;
use crate::backend::kubernetes::Notice;
use crate::model::{GroupId, Kind};
use crate::plan::Reason;
use crate::report::{Group, Report, Status};

pub(super) struct News {
    /// What each scan last found, as hashes: with thousands of groups the text would be megabytes.
    told: BTreeMap<ScanKind, HashSet<u64>>,
    current: HashSet<u64>,
    hasher: RandomState,
    events: Option<mpsc::Sender<Notice>>,
}

impl News {
    pub fn new(events: Option<mpsc::Sender<Notice>>) -> Self {
        Self { told: BTreeMap::new(), current: HashSet::new(), hasher: RandomState::new(), events }
    }

    pub fn tell(&mut self, kind: ScanKind, report: &Report) {
        for error in &report.errors {
            error!(backend = error.backend.label(), %error, "scan failed");
        }
        for warning in &report.warnings {
            if self.is_new(warning) {
                warn!("{warning}");
            }
        }
        for (id, group) in &report.groups {
            self.tell_plan(id, group);
            self.tell_reasons(id, group);
            self.tell_teardown(id, group);
        }
        let current = std::mem::take(&mut self.current);
        let told = self.told.entry(kind).or_default();
        // A scan that was cut short says nothing about what it did not reach.
        if report.complete { *told = current } else { told.extend(current) }
    }

    fn is_new(&mut self, what: impl Hash) -> bool {
        let hash = self.hasher.hash_one(what);
        self.current.insert(hash) && !self.told.values().any(|told| told.contains(&hash))
    }

    fn tell_plan(&mut self, id: &GroupId, group: &Group) {
        for line in group.expiries.iter().filter(|line| line.status == Status::Planned) {
            if self.is_new(&line.booking) {
                info!(group = %id, booking = %line.booking, from = %line.from, to = %line.to, "would expire");
            }
        }
        for line in group.resources.iter().filter(|line| line.status == Status::Planned) {
            if self.is_new(&line.id) {
                info!(group = %id, kind = %line.id.kind, name = line.id.name, "would delete");
            }
        }
    }

    fn tell_reasons(&mut self, id: &GroupId, group: &Group) {
        for reason in group.reasons() {
            // A failure, its back-off and its retries are one piece of news.
            let is_failure = matches!(
                reason,
                Reason::Failed(_)
                    | Reason::ReadFailed(_)
                    | Reason::ObjectsLocked(_)
                    | Reason::BackingOff { .. }
            );
            if reason.is_passing()
                || !self.is_new((id, if is_failure { "failure" } else { reason.code() }))
            {
                continue;
            }
            let was_logged = group
                .resources
                .iter()
                .any(|line| line.was_tried && line.reason.as_ref() == Some(&reason));
            match (was_logged, reason.needs_attention()) {
                (true, _) => {}
                (false, true) => {
                    warn!(group = %id, reason = reason.code(), why = %reason, "needs attention")
                }
                (false, false) => info!(group = %id, reason = reason.code(), why = %reason, "held"),
            }
            match reason {
                Reason::Stuck { .. } => {
                    self.publish(id, group, "TeardownStuck", true, reason.to_string())
                }
                _ if is_failure => {
                    self.publish(id, group, "TeardownFailed", true, reason.to_string())
                }
                _ => {}
            }
        }
    }

    fn tell_teardown(&mut self, id: &GroupId, group: &Group) {
        let sent = group
            .resources
            .iter()
            .filter(|line| line.was_tried && matches!(line.status, Status::Gone | Status::Pending));
        let sent: Vec<_> = sent.map(|line| line.id.to_string()).collect();
        if let (false, Some(verdict)) = (sent.is_empty(), &group.verdict) {
            self.publish(
                id,
                group,
                "TearingDown",
                false,
                format!("Deleting {}, since {verdict}", sent.join(", ")),
            );
        }
    }

    /// Best effort: when the queue is full, the Event is dropped.
    fn publish(
        &self,
        id: &GroupId,
        group: &Group,
        reason: &'static str,
        warning: bool,
        note: String,
    ) {
        let namespace = group
            .resources
            .iter()
            .find(|line| line.id.kind == Kind::Namespace && line.id.name == id.as_str());
        let notice = Notice {
            group: id.clone(),
            namespace_uid: namespace.and_then(|line| line.id.uid.clone()),
            reason,
            warning,
            note,
        };
        if let Some(events) = self.events.as_ref().filter(|_| id.can_own_resources()) {
            let _ = events.try_send(notice);
        }
    }
}
