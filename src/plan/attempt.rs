//! What happened to each write, and what that means for the writes after it.

use std::collections::BTreeMap;

use super::markers::goes_with_namespace;
use super::{Decision, Effect, GroupPlan, Reason, Step};
use crate::model::journal::Outcome;
use crate::model::{Kind, RecordId, Resource, ResourceId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attempt {
    NotSent(Reason),
    /// Some of a bucket's objects went, and then this stopped it.
    PartlyDone(Reason),
    /// The server took the delete, and the resource is still there.
    Accepted,
    /// The resource was seen absent, or the booking closed.
    Done,
    /// It is no longer what was seen.
    Conflict(Reason),
    /// The server protects it, and that is respected.
    Blocked(Reason),
    Failed(Reason),
}

/// One part's attempts. A dry run has none.
#[derive(Clone, Debug, Default)]
pub struct Attempts {
    pub deletes: BTreeMap<ResourceId, Attempt>,
    pub expiries: BTreeMap<RecordId, Attempt>,
}

impl Attempt {
    pub fn stopped_by(reason: Reason) -> Self {
        match reason.effect() {
            Effect::Kept | Effect::Deferred => Self::NotSent(reason),
            Effect::Blocked => Self::Blocked(reason),
            Effect::Superseded => Self::Conflict(reason),
            Effect::Failed => Self::Failed(reason),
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
            Self::Failed(_) => Outcome::Failed,
        }
    }
}

impl Attempts {
    pub fn merge(&mut self, other: Self) {
        // Not `append`, which rebuilds the whole map each time.
        self.deletes.extend(other.deletes);
        self.expiries.extend(other.expiries);
    }

    /// Why `resource` must not be tried, given what became of its group's earlier steps.
    pub fn hold_on(&self, resource: &Resource, group: &GroupPlan) -> Option<Reason> {
        let attempt = |step: &Step| self.deletes.get(&step.resource.id);
        let earlier = || group.steps.iter().take_while(|step| step.resource.id != resource.id);
        // A conflict may be a new keep marker, and deleting the namespace would destroy what has it.
        let conflicts =
            || earlier().filter(|step| matches!(attempt(step), Some(Attempt::Conflict(_))));
        let takes_content = resource.kind() == Kind::Binding || goes_with_namespace(resource);
        let is_halted = self.namespace_conflict(group).is_some()
            || conflicts()
                .any(|step| attempt(step) == Some(&Attempt::Conflict(Reason::ReleaseLapsed)))
            || (takes_content && conflicts().any(|step| goes_with_namespace(&step.resource)));
        if is_halted {
            return conflicts().find_map(|step| attempt(step)?.reason().cloned());
        }
        // Admiralty creates a node again for as long as its Target exists.
        let remains = |step: &&Step| {
            step.decision != Decision::Delete || attempt(step) != Some(&Attempt::Done)
        };
        let target = earlier().filter(|step| step.resource.is(Kind::Target)).find(remains)?;
        resource.is(Kind::Node).then(|| Reason::TargetRemains(target.resource.id.name.clone()))
    }

    /// A namespace that changed may be a new run's, so its group loses nothing more in this scan.
    pub(super) fn namespace_conflict(&self, group: &GroupPlan) -> Option<&Reason> {
        match self.deletes.get(&group.seen.namespace()?.id)? {
            Attempt::Conflict(reason) => Some(reason),
            _ => None,
        }
    }
}
