//! What the outcome of one delete means for the same run's later deletes.

use super::markers::is_deleted_with_namespace;
use crate::model::{Detail, Kind, Resource};
use crate::plan::{Attempt, Attempts, Decision, GroupPlan, Reason, Step};

impl Attempts {
    /// Why `resource` must not be tried, given what became of its run's earlier steps.
    pub fn hold_on(&self, resource: &Resource, group: &GroupPlan) -> Option<Reason> {
        let attempt = |step: &Step| self.deletes.get(&step.resource.id);
        let earlier = || group.steps.iter().take_while(|step| step.resource.id != resource.id);
        // A conflict may be a new keep marker, and deleting the namespace would destroy what has it.
        let conflicts =
            || earlier().filter(|step| matches!(attempt(step), Some(Attempt::Conflict(_))));
        let takes_content = resource.kind() == Kind::Binding || is_deleted_with_namespace(resource);
        let is_halted = self.namespace_conflict(group).is_some()
            || conflicts()
                .any(|step| attempt(step) == Some(&Attempt::Conflict(Reason::ReleaseLapsed)))
            || (takes_content && conflicts().any(|step| is_deleted_with_namespace(&step.resource)));
        if is_halted {
            return conflicts().find_map(|step| attempt(step)?.reason().cloned());
        }
        let is_lingering = |step: &&Step| {
            step.resource.is_proxy_pod() && attempt(step) == Some(&Attempt::Accepted)
        };
        let lingering = earlier().find(is_lingering);
        if let (Some(pod), Kind::Target | Kind::Namespace) = (lingering, resource.kind()) {
            return Some(Reason::ProxyPodRemains(pod.resource.id.name.clone()));
        }
        // Its controller can create another for as long as the namespace exists.
        if matches!(resource.detail, Detail::ProxyPod { is_replaced: true, .. }) {
            let namespace = earlier().find(|step| step.resource.is(Kind::Namespace))?;
            return attempt(namespace)?.reason().map(|_| Reason::WithNamespace);
        }
        // Admiralty creates a node again for as long as its Target exists.
        let remains = |step: &&Step| {
            step.decision != Decision::Delete || attempt(step) != Some(&Attempt::Done)
        };
        let target = earlier().filter(|step| step.resource.is(Kind::Target)).find(remains)?;
        resource.is(Kind::Node).then(|| Reason::TargetRemains(target.resource.id.name.clone()))
    }

    /// The cluster's last Target is emptied, which cannot be undone. So that waits until its namespace's
    /// delete has been accepted, after which nothing can spare the Target.
    pub fn hold_on_last_target(&self, group: &GroupPlan) -> Option<Reason> {
        let namespace = group.seen.namespace().filter(|_| group.seen.has_remaining_namespace())?;
        let is_accepted =
            matches!(self.deletes.get(&namespace.id), Some(Attempt::Accepted | Attempt::Done));
        (!is_accepted).then_some(Reason::WithNamespace)
    }

    /// A namespace that changed may be a new run's, so nothing more of its run is deleted in this
    /// scan.
    fn namespace_conflict(&self, group: &GroupPlan) -> Option<&Reason> {
        match self.deletes.get(&group.seen.namespace()?.id)? {
            Attempt::Conflict(reason) => Some(reason),
            _ => None,
        }
    }
}
