//! What a scan hands back. It grows part by part, so a scan that is cut short still has one.

use std::collections::BTreeSet;

use crate::backend::Error;
use crate::model::journal::Deleted;
use crate::model::{GroupId, Resource};
use crate::plan::{Attempts, Caps, Detailing, Plan, Request, Settlement, Stored};
use crate::report::Report;

pub struct Scanned {
    /// For people and scripts. What a command does next follows from the other fields.
    pub report: Report,
    /// Whether it ran to its end.
    pub is_complete: bool,
    /// The reads and journal writes that failed.
    pub failures: Vec<Error>,
    pub plans: Vec<Plan>,
    pub healthy: BTreeSet<GroupId>,
    /// What is still on its way out.
    pub pending: Vec<Resource>,
    /// What is left of the request's caps.
    pub caps: Caps,
}

impl Scanned {
    pub(super) fn new(request: &Request) -> Self {
        let report = Report { applied: request.apply, ..Report::default() };
        let (is_complete, failures, plans, healthy, pending) = Default::default();
        Self { report, is_complete, failures, plans, healthy, pending, caps: request.caps.clone() }
    }

    /// Whether what it did not see is absent.
    pub fn saw_everything(&self) -> bool {
        self.is_complete && self.failures.is_empty()
    }

    pub(super) fn fail(&mut self, error: &Error) {
        if !self.failures.contains(error) {
            self.failures.push(error.clone());
        }
    }

    pub(super) fn count(&mut self, healthy: &BTreeSet<GroupId>, idle: &BTreeSet<GroupId>) {
        self.healthy.extend(healthy.iter().cloned());
        self.report.live.extend(healthy.iter().cloned());
        self.report.idle.extend(idle.iter().cloned());
    }

    /// `done` are the deletes that this scan was the first to mark so.
    pub(super) fn add(
        &mut self,
        mut plan: Plan,
        attempts: &Attempts,
        settlement: &Settlement,
        done: Vec<Deleted>,
        stored: &Stored,
        request: &Request,
    ) {
        self.report.begins_waits |= !settlement.clocks_started.is_empty();
        self.report.add(&plan, attempts, done, request.detailing == Detailing::EveryGroup);
        self.pending.extend(plan.pending(attempts).cloned());
        plan.drop_the_idle(stored, request);
        self.plans.push(plan);
    }
}
