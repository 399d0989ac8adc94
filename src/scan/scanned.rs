//! The result of a scan. It grows batch by batch, so a scan that is interrupted still has one.

use crate::backend::Error;
use crate::model::Resource;
use crate::model::journal::Deleted;
use crate::plan::{Attempts, Caps, Coverage, GroupPlan, Request, Selected};
use crate::report::Report;

pub struct Scanned {
    /// For people and scripts. What a command does next follows from the other fields.
    pub report: Report,
    /// Whether it ran to its end.
    pub is_complete: bool,
    /// The reads and journal writes that failed.
    pub failures: Vec<Error>,
    /// These two are empty unless the request asks for them.
    pub expiry_plans: Vec<GroupPlan>,
    pub plans: Vec<GroupPlan>,
    /// How many runs are healthy.
    pub healthy: usize,
    /// What is still being deleted.
    pub pending: Vec<Resource>,
    /// What is left of the request's caps.
    pub caps: Caps,
}

impl Scanned {
    pub(super) fn new(request: &Request) -> Self {
        let (report, caps) =
            (Report { applied: request.apply, ..Report::default() }, request.caps.clone());
        let (is_complete, failures, expiry_plans, plans, healthy, pending) = Default::default();
        Self { report, is_complete, failures, expiry_plans, plans, healthy, pending, caps }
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

    /// Takes in the runs that were not selected.
    pub(super) fn count(&mut self, selected: Selected, coverage: &Coverage) {
        let (report, Selected { groups, healthy, idle, .. }) = (&mut self.report, selected);
        self.healthy = healthy.len();
        report.live.extend(
            healthy
                .into_iter()
                .filter(|it| !report.groups.contains_key(it) && !groups.contains(it)),
        );
        report.idle.extend(idle.into_iter().filter(|it| !groups.contains(it)));
        report.coverage = coverage.clone();
    }

    pub(super) fn add_expiries(
        &mut self,
        groups: Vec<GroupPlan>,
        attempts: &Attempts,
        unlisted: usize,
        request: &Request,
    ) {
        self.report.deferred_bookings += unlisted;
        self.report.add_expiries(&groups, attempts);
        self.expiry_plans.extend(groups.into_iter().filter(|_| request.returns_plans));
    }

    /// `done` are the deletes that this scan was the first to mark so.
    pub(super) fn add_teardowns(
        &mut self,
        groups: Vec<GroupPlan>,
        attempts: &Attempts,
        done: Vec<Deleted>,
        request: &Request,
    ) {
        self.report.add_teardowns(&groups, attempts, done);
        self.pending.extend(groups.iter().flat_map(|group| group.pending(attempts)).cloned());
        self.plans.extend(groups.into_iter().filter(|_| request.returns_plans));
    }
}
