//! Every action is recorded before it is sent, and its outcome after. An entry that a crash or a
//! slow delete leaves unsettled is settled by a later scan, from what that scan sees.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tracing::info;

use super::evidence::{Reading, Stamp};
use super::pass::Pass;
use crate::backend::Result;
use crate::model::journal::{Action, Authority, Evidence, Intent, Outcome, Unsettled};
use crate::model::{GroupId, ResourceId};
use crate::plan::{Case, Expiry, Reason, expiries};
use crate::report::{Line, Status};

/// Records quoted in one entry. A recurring schedule can have thousands.
const QUOTED_RECORDS: usize = 20;

/// What all of a group's entries have in common.
pub(super) struct Grounds {
    instance: String,
    group: GroupId,
    authority: Authority,
    records: Vec<Evidence>,
    record_count: u32,
}

impl Grounds {
    pub fn intent(&self, action: Action, why: String) -> Intent {
        let Self { instance, group, authority, records, record_count } = self;
        Intent {
            instance: instance.clone(),
            group: group.clone(),
            authority: *authority,
            action,
            why,
            records: records.clone(),
            record_count: *record_count,
            manifest: None,
        }
    }
}

struct Conclusion {
    key: String,
    outcome: Outcome,
    detail: Option<String>,
}

impl Conclusion {
    fn found(entry: &Unsettled, outcome: Outcome) -> Self {
        Self { key: entry.action.key(&entry.group), outcome, detail: None }
    }
}

/// What a scan's listings show of a resource that has an unsettled entry.
#[derive(PartialEq, Eq)]
pub(super) enum Presence {
    Absent,
    Terminating,
    Present,
    NotListed,
}

impl Pass<'_> {
    pub fn evidence(&self, case: &Case) -> Grounds {
        let mut records: Vec<_> = case.records.iter().collect();
        records.sort_by_key(|record| std::cmp::Reverse(record.start));
        Grounds {
            instance: self.settings.journal.instance.clone(),
            group: case.id.clone(),
            authority: self.scan.scope.authority(),
            records: records.into_iter().take(QUOTED_RECORDS).map(Evidence::from).collect(),
            record_count: case.records.len().try_into().unwrap_or(u32::MAX),
        }
    }

    /// If this fails, the scan ends before anything is sent.
    pub async fn record(&self, intents: &[Intent], stamp: Stamp) -> Result<()> {
        if intents.is_empty() {
            return Ok(());
        }
        self.store
            .record(intents, self.started_at, stamp.moment.now, self.settings.journal.expire_after)
            .await
    }

    /// Concludes each intent with how it ended.
    pub async fn conclude_each<'e>(
        &self,
        intents: &[Intent],
        ends: impl Iterator<Item = (Status, &'e Option<Reason>)>,
    ) -> BTreeSet<String> {
        let conclusions = intents.iter().zip(ends).map(|(intent, (status, reason))| Conclusion {
            key: intent.action.key(&intent.group),
            outcome: status.outcome(),
            detail: reason.as_ref().map(ToString::to_string),
        });
        self.conclude(conclusions.collect()).await
    }

    /// Writes the outcomes, and returns the keys of the entries that this call marked done. What
    /// cannot be written stays open for a later scan, so a failure is reported and no more.
    async fn conclude(&self, conclusions: Vec<Conclusion>) -> BTreeSet<String> {
        if conclusions.is_empty() {
            return BTreeSet::new();
        }
        let (done, others): (Vec<_>, Vec<_>) =
            conclusions.into_iter().partition(|conclusion| conclusion.outcome == Outcome::Done);
        let write = async {
            let now = self.moment().await?.now;
            self.store
                .conclude(
                    others
                        .into_iter()
                        .map(|Conclusion { key, outcome, detail }| (key, outcome, detail))
                        .collect(),
                    now,
                )
                .await?;
            self.store
                .settle(&done.into_iter().map(|conclusion| conclusion.key).collect::<Vec<_>>(), now)
                .await
        };
        write.await.map_err(|error| self.report().error(error)).unwrap_or_default()
    }

    pub async fn settle_expiries(&self, unsettled: &[Unsettled], reading: &Reading) {
        let settle = |entry: &Unsettled| {
            let Action::Expire { booking, to, .. } = &entry.action else { return None };
            let case = reading.cases.iter().find(|case| case.id == entry.group)?;
            if case
                .records
                .bookings
                .iter()
                .any(|now| now.state == *to && now.id.to_string() == *booking)
            {
                return Some(Conclusion::found(entry, Outcome::Done));
            }
            let (due, wait) = expiries(case, &self.settings.policy, reading.stamp.moment);
            let will_be_retried =
                wait.is_none() && due.iter().any(|expiry| expiry_action(expiry) == entry.action);
            (entry.outcome == Outcome::Open && !will_be_retried)
                .then(|| Conclusion::found(entry, Outcome::Withdrawn))
        };
        self.conclude(unsettled.iter().filter_map(settle).collect()).await;
    }

    /// A delete counts as done here, once, when its resource is first seen absent.
    pub async fn settle_deletes(
        &self,
        unsettled: &[Unsettled],
        presence: impl Fn(&GroupId, &ResourceId) -> Presence,
    ) {
        let deletes: Vec<_> = (unsettled.iter())
            .filter_map(|entry| match &entry.action {
                Action::Delete { resource } => Some((entry, resource)),
                Action::Expire { .. } => None,
            })
            .collect();
        let is_kept = |group: &GroupId, resource: &ResourceId| {
            let report = self.report();
            let mut lines = report.groups.get(group).into_iter().flat_map(|group| &group.resources);
            let is_healthy = report.groups.get(group).is_some_and(|group| {
                group.verdict.as_ref().is_some_and(|verdict| verdict.is_healthy())
            });
            is_healthy
                || report.live.contains(group)
                || lines.any(|line| line.id == *resource && line.status == Status::Kept)
        };
        let conclusions = deletes.iter().filter_map(|(entry, resource)| {
            let outcome = match (presence(&entry.group, resource), entry.outcome) {
                (Presence::Absent, _) => Outcome::Done,
                (Presence::Terminating, Outcome::Open | Outcome::Failed) => Outcome::Accepted,
                (Presence::Present, Outcome::Open) if is_kept(&entry.group, resource) => {
                    Outcome::Withdrawn
                }
                _ => return None,
            };
            Some(Conclusion::found(entry, outcome))
        });
        let ours = self.conclude(conclusions.collect()).await;
        for (entry, resource) in
            deletes.into_iter().filter(|(entry, _)| ours.contains(&entry.action.key(&entry.group)))
        {
            info!(group = %entry.group, kind = %resource.kind, name = resource.name, "gone");
            self.report()
                .groups
                .entry(entry.group.clone())
                .or_default()
                .set(Line { is_news: true, ..Line::gone(resource.clone()) });
        }
    }
}

pub(super) fn expiry_action(expiry: &Expiry) -> Action {
    Action::Expire {
        booking: expiry.booking.to_string(),
        start: expiry.start,
        from: expiry.from,
        to: expiry.to,
    }
}

/// When each group last failed. That only decides who goes first under the cap, never who is skipped.
pub(super) fn last_failures(unsettled: &[Unsettled]) -> BTreeMap<GroupId, Timestamp> {
    let mut failures = BTreeMap::new();
    for entry in
        unsettled.iter().filter(|entry| matches!(entry.outcome, Outcome::Failed | Outcome::Blocked))
    {
        let last = failures.entry(entry.group.clone()).or_insert(entry.updated_at);
        *last = entry.updated_at.max(*last);
    }
    failures
}
