//! Closes overdue bookings: planned, journalled, cleared, then written on condition.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use futures::{StreamExt, stream};
use tracing::{info, warn};

use super::desk::{Desk, REFRESH_AFTER, failed};
use super::evidence::{Reading, Stamp, assume_states};
use super::journal::expiry_action;
use super::lock;
use super::pass::Pass;
use crate::backend::{Patience, Result};
use crate::model::journal::{Action, Unsettled};
use crate::model::text::time;
use crate::model::{GroupId, Inventory};
use crate::plan::{Case, Clearance, Expire, Expiry, Reason, expiries, judge};
use crate::report::{ExpiryLine, Status};

type Due<'a> = (&'a Case, Vec<Expiry>);

impl Pass<'_> {
    /// Returns the groups in which a booking was closed, or in a dry run would be.
    pub async fn expire(&self, unsettled: &[Unsettled]) -> Result<BTreeSet<GroupId>> {
        let mut groups = self.overdue_groups().await?;
        let open = unsettled.iter().filter(|entry| matches!(entry.action, Action::Expire { .. }));
        groups.extend(open.map(|entry| entry.group.clone()));
        if groups.is_empty() {
            return Ok(groups);
        }

        let mut reading = self.read_cases(groups.into_iter().collect()).await?;
        let (policy, stamp) = (&self.settings.policy, reading.stamp);
        let namespaces = match &self.cluster {
            Some(cluster)
                if reading
                    .cases
                    .iter()
                    .any(|case| case.turns_on_activity(policy, stamp.moment)) =>
            {
                cluster.namespaces().await?
            }
            _ => Inventory::default(),
        };
        self.look_for_life(&mut reading, &namespaces).await;

        let due = self.plan_expiries(&reading, unsettled);
        let lines = if self.scan.apply {
            self.settle_expiries(unsettled, &reading).await;
            self.apply_expiries(&due, stamp).await?
        } else {
            due.iter()
                .map(|(case, due)| (*case, due.iter().map(|expiry| self.assume(expiry)).collect()))
                .collect()
        };

        let mut expired = BTreeSet::new();
        for (case, lines) in lines {
            let closed: BTreeMap<_, _> = (lines.iter())
                .filter(|line| matches!(line.status, Status::Planned | Status::Expired))
                .map(|line| (line.booking.clone(), line.to))
                .collect();
            expired.extend((!closed.is_empty()).then(|| case.id.clone()));
            let mut after = case.clone();
            assume_states(&mut after.records, &closed);
            self.report()
                .judged(&case.id, &judge(&after, policy, stamp.moment), &after.records)
                .expiries
                .extend(lines);
        }
        Ok(expired)
    }

    async fn overdue_groups(&self) -> Result<BTreeSet<GroupId>> {
        if let Some(group) = self.scan.scope.only() {
            return Ok([group.clone()].into());
        }
        let cutoff = self
            .started_at
            .checked_sub(self.settings.policy.start_grace)
            .unwrap_or(jiff::Timestamp::MIN);
        let overdue = self.store.overdue(cutoff).await?;
        if let Some(first) = overdue.groupless.first() {
            let count = overdue.groupless.len();
            self.report().warnings.insert(format!(
                "waiting bookings that name no group are left as they are: {count}; {first}"
            ));
        }
        Ok(overdue.groups)
    }

    /// Reports what has to wait, and returns what the cap lets through.
    fn plan_expiries<'r>(&self, reading: &'r Reading, unsettled: &[Unsettled]) -> Vec<Due<'r>> {
        let (policy, moment) = (&self.settings.policy, reading.stamp.moment);
        let failures = super::journal::last_failures(unsettled);
        let mut cases: Vec<_> = reading.cases.iter().collect();
        cases.sort_by_key(|case| failures.get(&case.id));

        let mut admitted = Vec::new();
        for case in cases {
            let (due, wait) = expiries(case, policy, moment);
            let verdict = judge(case, policy, moment);
            if due.is_empty() && (verdict.is_finished() || case.records.is_empty()) {
                continue;
            }
            let (now, later): (Vec<_>, Vec<_>) = due.into_iter().partition(|expiry| {
                wait.is_none() && lock(&self.scan.expiries).admit(&expiry.booking)
            });
            let reason = wait.unwrap_or(Reason::CapReached);
            let held = later.iter().map(|expiry| ExpiryLine::held(expiry, reason.clone()));
            self.report().judged(&case.id, &verdict, &case.records).expiries.extend(held);
            admitted.extend((!now.is_empty()).then_some((case, now)));
        }
        admitted
    }

    /// Lets the rest of a dry run see the booking as closed.
    fn assume(&self, expiry: &Expiry) -> ExpiryLine {
        lock(&self.assumed).insert(expiry.booking.clone(), expiry.to);
        ExpiryLine::new(expiry, Status::Planned, None)
    }

    async fn apply_expiries<'r>(
        &self,
        due: &[Due<'r>],
        stamp: Stamp,
    ) -> Result<Vec<(&'r Case, Vec<ExpiryLine>)>> {
        let mut intents = Vec::new();
        for (case, due) in due {
            let evidence = self.evidence(case);
            intents.extend(due.iter().map(|expiry| {
                let why = format!("it was due to start at {} and did not", time(expiry.start));
                evidence.intent(expiry_action(expiry), why)
            }));
        }
        self.record(&intents, stamp).await?;

        let desk = &Desk::new(self, due.iter().map(|(case, _)| case.id.clone()));
        let bar = &self.scan.progress.bar("Expiring bookings", intents.len());
        let close_group = |(case, due): &'_ Due<'r>| {
            let (case, due) = (*case, due.clone());
            async move {
                let (mut clearance, mut lines) = (None, Vec::new());
                for expiry in &due {
                    let line = match self
                        .unless_stopped(self.close(desk, case, expiry, &mut clearance))
                        .await
                    {
                        Ok(()) => ExpiryLine::new(expiry, Status::Expired, None),
                        Err(reason) => ExpiryLine::held(expiry, reason),
                    };
                    log(&case.id, &line);
                    bar.inc(1);
                    lines.push(line);
                }
                desk.done_with(&case.id);
                (case, lines)
            }
        };
        let results: Vec<_> = stream::iter(due)
            .map(close_group)
            .buffered(self.settings.mongo.concurrency)
            .collect()
            .await;

        let lines = results.iter().flat_map(|(_, lines)| lines);
        self.conclude_each(&intents, lines.map(|line| (line.status, &line.reason))).await;
        Ok(results)
    }

    /// One clearance serves a group's bookings for as long as it is fresh, since making it means
    /// judging the whole group.
    async fn close(
        &self,
        desk: &Desk<'_>,
        case: &Case,
        expiry: &Expiry,
        held: &mut Option<Clearance<Expire>>,
    ) -> std::result::Result<(), Reason> {
        let mut patience = Patience::default();
        loop {
            let clearance = match held
                .take()
                .filter(|held| held.covers(expiry, Instant::now() + REFRESH_AFTER))
            {
                Some(clearance) => held.insert(clearance),
                None => held.insert(desk.clear_expiry(case).await?),
            };
            if !clearance.includes(expiry) {
                return Err(Reason::RecordsChanged);
            }
            match self.store.expire(expiry, clearance).await {
                Ok(true) => return Ok(()),
                Ok(false) => {
                    // Its run may have started, so the group's other bookings need another look.
                    *held = None;
                    desk.distrust().await;
                    return Err(Reason::RecordsChanged);
                }
                Err(error) => patience.bear(error).await.map_err(failed)?,
            }
        }
    }
}

fn log(group: &GroupId, line: &ExpiryLine) {
    let (booking, from, to) = (&line.booking, line.from, line.to);
    match (&line.reason, line.status) {
        (None, _) => info!(%group, %booking, %from, %to, "expired"),
        (Some(Reason::Interrupted), _) => {}
        (Some(reason), Status::Failed) => {
            warn!(%group, %booking, reason = reason.code(), why = %reason, "expiry failed")
        }
        (Some(reason), _) => {
            info!(%group, %booking, reason = reason.code(), why = %reason, "expiry withdrawn")
        }
    }
}
