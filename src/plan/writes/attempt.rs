//! What happened to each write.

use std::collections::BTreeMap;

use crate::model::journal::Outcome;
use crate::model::{Kind, RecordId, Resource, ResourceId};

use crate::plan::{Decision, GroupPlan, Reason, Status, Step};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attempt {
    NotSent(Reason),
    /// Some of a bucket's objects were deleted, and then this stopped the teardown.
    PartlyDone(Reason),
    /// The server took the delete, and the resource is still there.
    Accepted,
    /// The resource was seen absent, or the booking closed.
    Done,
    /// It is no longer what was seen.
    Conflict(Reason),
    /// The server protects it, and that is respected.
    Blocked(Reason),
    /// The server answered that it would not do it.
    Refused(Reason),
    Failed(Reason),
}

/// The attempts for a batch of runs. A dry run has none.
#[derive(Clone, Debug, Default)]
pub struct Attempts {
    pub deletes: BTreeMap<ResourceId, Attempt>,
    pub expiries: BTreeMap<RecordId, Attempt>,
}

impl Attempt {
    pub fn stopped_by(reason: Reason) -> Self {
        match reason.status() {
            Status::Blocked => Self::Blocked(reason),
            Status::Superseded => Self::Conflict(reason),
            Status::Failed => Self::Failed(reason),
            _ => Self::NotSent(reason),
        }
    }

    pub fn failed(cause: impl ToString) -> Self {
        Self::Failed(Reason::Failed(cause.to_string()))
    }

    /// The same end for a bucket that has already lost objects, which is no longer "never sent".
    pub fn after_emptying_began(self) -> Self {
        match self {
            Self::NotSent(reason) | Self::Conflict(reason) => Self::PartlyDone(reason),
            Self::PartlyDone(_)
            | Self::Accepted
            | Self::Done
            | Self::Blocked(_)
            | Self::Refused(_)
            | Self::Failed(_) => self,
        }
    }

    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Accepted | Self::Done => None,
            Self::NotSent(reason)
            | Self::PartlyDone(reason)
            | Self::Conflict(reason)
            | Self::Blocked(reason)
            | Self::Refused(reason)
            | Self::Failed(reason) => Some(reason),
        }
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::NotSent(_) => Outcome::Withdrawn,
            Self::PartlyDone(_) => Outcome::Partial,
            Self::Accepted => Outcome::Accepted,
            Self::Done => Outcome::Done,
            Self::Conflict(_) => Outcome::Superseded,
            Self::Blocked(_) => Outcome::Blocked,
            Self::Refused(_) | Self::Failed(_) => Outcome::Failed,
        }
    }

    /// Whether the server has, or may have, deleted the resource because of it.
    pub fn may_have_deleted(&self) -> bool {
        matches!(self, Self::Accepted | Self::Done | Self::Failed(Reason::Failed(_)))
    }
}

impl Attempts {
    pub fn merge(&mut self, other: Self) {
        // Not `append`, which rebuilds the whole map each time.
        self.deletes.extend(other.deletes);
        self.expiries.extend(other.expiries);
    }
}

impl GroupPlan {
    /// What has become of one of its steps, and why.
    pub fn outcome<'a>(
        &self,
        step: &'a Step,
        attempts: &'a Attempts,
    ) -> (Status, Option<&'a Reason>) {
        // A delete that has failed keeps that reason until it is tried again.
        let failure = step.retry.last_failure.as_ref();
        match (&step.decision, attempts.deletes.get(&step.resource.id)) {
            (Decision::Keep(Reason::CapReached), _) if failure.is_some() => {
                (Status::Deferred, failure)
            }
            (Decision::Keep(reason), _) => (reason.status(), Some(reason)),
            (Decision::Wait(reason @ (Reason::WithNamespace | Reason::ClaimRemains(_))), _) => {
                (self.following_namespace(attempts), Some(reason))
            }
            (Decision::Wait(reason), _) => (Status::Pending, Some(reason)),
            (Decision::Delete, None) => (Status::Planned, failure),
            (Decision::Delete, Some(Attempt::Done)) => (Status::Gone, None),
            (Decision::Delete, Some(attempt)) => {
                (attempt.reason().map_or(Status::Pending, Reason::status), attempt.reason())
            }
        }
    }

    /// What waits for the namespace is on its way out only if the namespace's delete was accepted.
    fn following_namespace(&self, attempts: &Attempts) -> Status {
        let namespace = self.steps.iter().find(|step| step.resource.is(Kind::Namespace));
        match namespace.map(|step| self.outcome(step, attempts).0) {
            None | Some(Status::Gone | Status::Pending) => Status::Pending,
            Some(status @ (Status::Planned | Status::Deferred)) => status,
            Some(_) => Status::Kept,
        }
    }

    /// The resources that are on their way out, which a later scan will settle.
    pub fn pending<'a>(&'a self, attempts: &'a Attempts) -> impl Iterator<Item = &'a Resource> {
        let is_pending = |step: &&Step| self.outcome(step, attempts).0 == Status::Pending;
        self.steps.iter().filter(is_pending).map(|step| &step.resource)
    }

    /// Whether its release lapsed before this plan was made, or while it was carried out.
    pub fn has_lapsed(&self, attempts: &Attempts) -> bool {
        let mut reasons = self.deletes().filter_map(|it| attempts.deletes.get(&it.id)?.reason());
        self.has_only_lapsed_releases || reasons.any(|reason| *reason == Reason::ReleaseLapsed)
    }
}
