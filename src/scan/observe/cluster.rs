//! Reads the resources and the pods of chosen runs from Kubernetes.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::Result;
use crate::backend::kubernetes::{Cluster, Pods, Right};
use crate::model::{
    Activity, Blocker, Detail, DiskUser, GroupId, Inventory, Kind, Names, Probe, Resource,
};
use crate::plan::GroupPlan;
use crate::scan::context::Context;

#[derive(Default)]
pub(super) struct Details {
    resources: Inventory,
    pods: BTreeMap<GroupId, Result<Pods>>,
}

pub(super) async fn details(
    scan: &Context<'_>,
    names: &Names,
    groups: &BTreeSet<GroupId>,
) -> Result<Details> {
    let Some(cluster) = &scan.cluster else { return Ok(Details::default()) };
    let (named, namespaces) = (
        names.of_all(groups),
        groups.iter().filter(|it| names.has_namespace(it)).cloned().collect(),
    );
    let (resources, mut pods) =
        tokio::join!(cluster.resources(&named, &namespaces), pods(scan, names, groups));
    let mut resources = resources?;
    add_proxy_pods(cluster, &mut resources, &mut pods).await?;
    add_disk_users(scan, cluster, names, &mut resources).await?;
    Ok(Details { resources, pods })
}

/// A run without pods may be left out. A failure is reported, and protects only its own run.
pub(super) async fn pods(
    scan: &Context<'_>,
    names: &Names,
    groups: &BTreeSet<GroupId>,
) -> BTreeMap<GroupId, Result<Pods>> {
    let Some(cluster) = &scan.cluster else { return BTreeMap::new() };
    // An id that is no UUID owns nothing, but a namespace of that name could still show activity.
    let may_have_pods = |it: &&GroupId| names.has_namespace(it) || !it.can_own_resources();
    let pods = cluster
        .pods_past_and_present(&groups.iter().filter(may_have_pods).cloned().collect())
        .await;
    pods.values().filter_map(|pods| pods.as_ref().err()).for_each(|error| scan.note(error));
    pods
}

/// What has Admiralty's finalizers in the namespaces that are due to be unstuck. If this read fails,
/// nothing is forced.
pub async fn finalizer_holders(scan: &Context<'_>, groups: &[GroupPlan]) -> Inventory {
    let stuck = groups.iter().filter(|group| group.is_due_to_unstick(scan.rules().policy));
    let stuck = BTreeSet::from_iter(stuck.map(|group| group.id().clone()));
    let Some(cluster) = scan.cluster.as_ref().filter(|_| !stuck.is_empty()) else {
        return Inventory::default();
    };
    cluster.holders(&stuck).await.inspect_err(|error| scan.note(error)).unwrap_or_default()
}

/// Finds what else uses or names the disks of the runs' volumes.
async fn add_disk_users(
    scan: &Context<'_>,
    cluster: &Cluster,
    names: &Names,
    resources: &mut Inventory,
) -> Result<()> {
    let volumes = Vec::from_iter(resources.iter().filter(|(_, it)| it.is_claimed_volume()));
    if volumes.is_empty() {
        return Ok(());
    }
    let pattern = &scan.engine.settings.naming.volume;
    let named_for = |group: &GroupId, volume: &Resource| {
        pattern.owner(&volume.id.name).filter(|it| it != group)
    };
    let others = Vec::from_iter(volumes.iter().filter_map(|(group, it)| named_for(group, it)));
    let (mut users, recorded) =
        tokio::try_join!(cluster.disk_users(&volumes), scan.store.recorded(&others))?;
    for (group, resource) in resources.iter_mut().filter(|(_, it)| it.is_claimed_volume()) {
        let run = named_for(group, resource)
            .filter(|it| recorded.contains(it) || names.has_namespace(it));
        if let Detail::Volume(volume) = &mut resource.detail {
            volume.other_user =
                users.remove(&resource.id.name).or(run.map(DiskUser::Run)).map(Box::new);
        }
    }
    Ok(())
}

/// Proxy pods matter only while their namespace and a Target exist.
async fn add_proxy_pods(
    cluster: &Cluster,
    resources: &mut Inventory,
    pods: &mut BTreeMap<GroupId, Result<Pods>>,
) -> Result<()> {
    let mut found = Vec::new();
    for (group, pods) in pods {
        let exists =
            |kind| resources.of(group).iter().any(|it| it.is(kind) && it.deleting_since.is_none());
        if let (Ok(pods), true) = (pods, exists(Kind::Namespace) && exists(Kind::Target)) {
            found.extend(pods.proxies.drain(..).map(|pod| (group.clone(), pod)));
        }
    }
    let may_delete =
        !found.is_empty() && cluster.denied(&Right::to_delete_pods()).await?.is_empty();
    for (group, mut pod) in found {
        if let Detail::ProxyPod { may_delete: granted, .. } = &mut pod.detail {
            *granted = may_delete;
        }
        resources.push(group, pod);
    }
    Ok(())
}

impl Details {
    /// The runs that have a virtual node which is Ready, and no Target.
    pub fn with_ready_nodes(&self) -> Vec<GroupId> {
        let has_one = |group: &&GroupId| {
            let all = self.resources.of(group);
            all.iter().any(|it| it.detail == Detail::Node { ready: true })
                && !all.iter().any(|it| it.is(Kind::Target))
        };
        self.resources.groups().filter(has_one).cloned().collect()
    }

    pub fn take(&mut self, group: &GroupId) -> (Vec<Resource>, Activity) {
        let pods = self.pods.remove(group).unwrap_or_else(|| Ok(Pods::default()));
        let mut resources = self.resources.take(group);
        let marked =
            pods.iter().flat_map(|pods| &pods.marked).filter(|_| group.can_own_resources());
        let unlisted = marked.filter(|pod| !resources.iter().any(|proxy| proxy.id == pod.id));
        resources.extend(Vec::from_iter(unlisted.cloned()));
        let waiting = pods.as_ref().map_or(&[][..], |pods| &pods.blockers);
        for resource in resources
            .iter_mut()
            .filter(|resource| resource.owned && resource.deleting_since.is_some())
        {
            if let (Detail::Namespace { blockers, .. }, false) =
                (&mut resource.detail, waiting.is_empty())
            {
                // The condition only says that pods remain, which naming them says better.
                blockers.retain(|blocker| !matches!(blocker, Blocker::Content { .. }));
                blockers.extend_from_slice(waiting);
            }
        }
        (
            resources,
            Activity { pod: Probe::of(pods.map(|pods| pods.sighting)), ..Activity::default() },
        )
    }
}
