//! Admiralty runs a pod as a *proxy* here and a *delegate* in another cluster, and removes the
//! delegate when the proxy is deleted. It can do so only while it has the Target, so proxy pods go
//! first. Where they could not, the watchdog says what may be left.

use crate::model::{Detail, Kind, Resource};
use crate::plan::{Attempt, Attempts, GroupPlan};

impl Resource {
    pub fn is_proxy_pod(&self) -> bool {
        matches!(self.detail, Detail::ProxyPod { .. })
    }
}

impl GroupPlan {
    /// The proxy pods that were still there when the way to their delegates was cut. In a dry run,
    /// those that would be.
    pub fn stranding(&self, attempts: &Attempts) -> Vec<&Resource> {
        let attempt = |resource: &Resource| attempts.deletes.get(&resource.id);
        let is_cut = self.deletes().any(|resource| {
            matches!(resource.kind(), Kind::Target | Kind::Namespace)
                && matches!(attempt(resource), None | Some(Attempt::Accepted | Attempt::Done))
        });
        let went_first = |pod: &Resource| {
            matches!(pod.detail, Detail::ProxyPod { is_replaced: false, .. })
                && self.deletes().any(|deleted| deleted.id == pod.id)
                && matches!(attempt(pod), None | Some(Attempt::Done))
        };
        let pods = self.steps.iter().map(|step| &step.resource).filter(|it| it.is_proxy_pod());
        pods.filter(|pod| is_cut && !went_first(pod)).collect()
    }
}
