//! Reads Kubernetes: names for the whole cluster, and details for the groups that need them.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::kubernetes::{Cluster, Fetch, Pods, Right};
use crate::backend::{Error, Result};
use crate::model::{Activity, Blocker, Detail, GroupId, Inventory, Kind, Names, Probe, Resource};
use crate::plan::{Coverage, Listing, Selection, Snapshot, is_cheaper_by_name};
use crate::scan::context::Context;

/// The resources and pods of chosen groups.
#[derive(Default)]
pub(super) struct Details {
    pub coverage: Coverage,
    resources: Inventory,
    pods: BTreeMap<GroupId, Result<Pods>>,
}

/// Whether the scan begins with more than namespaces. If not, the rest is left until a plan asks.
fn lists_leftovers(scan: &Context<'_>) -> bool {
    !matches!(scan.request.groups, Selection::Likely(_))
}

/// A failure is noted here, and is not the end of the scan: some expiries need no cluster.
pub async fn names(scan: &Context<'_>) -> Result<Names> {
    let Some(cluster) = &scan.cluster else { return Ok(Names::default()) };
    let leftovers = async {
        if lists_leftovers(scan) { cluster.leftover_names().await } else { Ok(Names::default()) }
    };
    let listed = tokio::try_join!(cluster.namespace_names(), leftovers);
    let (mut names, leftovers) = listed.inspect_err(|error| scan.note(error))?;
    names.merge(leftovers);
    Ok(names)
}

pub(super) async fn details(
    scan: &Context<'_>,
    names: &Result<Names>,
    groups: &BTreeSet<GroupId>,
) -> Details {
    let every =
        |pods: Result<Pods>| groups.iter().map(|group| (group.clone(), pods.clone())).collect();
    let mut details = Details { pods: every(Ok(Pods::default())), ..Details::default() };
    let Some(cluster) = &scan.cluster else { return details };
    let read = async {
        let names = names.as_ref().map_err(Error::clone)?;
        // An id that is no UUID owns nothing, but a namespace of that name could still show life.
        let may_have_pods =
            |group: &&GroupId| names.has_namespace(group) || !group.can_own_resources();
        let with_pods: BTreeSet<_> = groups.iter().filter(may_have_pods).cloned().collect();
        let pods = cluster.pods(&with_pods, fetch(with_pods.len(), names.groups().len()));
        let (resources, mut pods) = tokio::join!(resources(cluster, names, groups.iter()), pods);
        let mut resources = resources?;
        add_proxy_pods(cluster, &mut resources, &mut pods).await?;
        Ok((resources, pods))
    };
    match read.await {
        Ok((resources, mut pods)) => {
            pods.values().filter_map(|pods| pods.as_ref().err()).for_each(|error| scan.note(error));
            details.pods.append(&mut pods);
            details.resources = resources;
            details.coverage.cluster = Listing::Listed;
            details.coverage.leftovers =
                if lists_leftovers(scan) { Listing::Listed } else { Listing::NotAsked };
        }
        Err(error) => {
            scan.note(&error);
            details.coverage.cluster = Listing::Failed(error.to_string());
            details.pods = every(Err(error));
        }
    }
    details
}

pub(super) async fn add_leftovers(scan: &Context<'_>, snapshot: &mut Snapshot) -> Result<()> {
    let Some(cluster) = &scan.cluster else { return Ok(()) };
    let names = cluster.leftover_names().await?;
    // A group whose namespace was not read must not seem to have only these.
    let detailed = snapshot.groups.iter().filter(|(_, seen)| seen.activity.pod != Probe::NotMade);
    let found = resources(cluster, &names, detailed.map(|(group, _)| group)).await?;
    for (group, resource) in found.iter() {
        snapshot.group_mut(group).into_iter().for_each(|seen| seen.learn(resource.clone()));
    }
    snapshot.coverage.leftovers = Listing::Listed;
    Ok(())
}

async fn resources(
    cluster: &Cluster,
    names: &Names,
    groups: impl Iterator<Item = &GroupId>,
) -> Result<Inventory> {
    let named: BTreeSet<_> = groups.filter(|group| !names.of(group).is_empty()).cloned().collect();
    cluster.resources(&named, names, fetch(named.len(), names.groups().len())).await
}

/// Proxy pods matter only while their namespace and a Target stand.
async fn add_proxy_pods(
    cluster: &Cluster,
    resources: &mut Inventory,
    pods: &mut BTreeMap<GroupId, Result<Pods>>,
) -> Result<()> {
    let mut found = Vec::new();
    for (group, pods) in pods {
        let stands =
            |kind| resources.of(group).iter().any(|it| it.is(kind) && it.deleting_since.is_none());
        if let (Ok(pods), true) = (pods, stands(Kind::Namespace) && stands(Kind::Target)) {
            found.extend(pods.proxies.drain(..).map(|pod| (group.clone(), pod)));
        }
    }
    let may_delete =
        !found.is_empty() && cluster.denied(&Right::to_delete_pods()).await?.is_empty();
    for (group, pod) in found {
        resources.push(group, Resource { detail: Detail::ProxyPod { may_delete }, ..pod });
    }
    Ok(())
}

pub(super) fn fetch(wanted: usize, total: usize) -> Fetch {
    if is_cheaper_by_name(wanted, total) { Fetch::ByName } else { Fetch::ByList }
}

impl Details {
    pub fn take(&mut self, group: &GroupId) -> (Vec<Resource>, Activity) {
        let mut resources = self.resources.take(group);
        let Some(pods) = self.pods.remove(group) else { return (resources, Activity::default()) };
        let marked =
            pods.iter().flat_map(|pods| &pods.marked).filter(|_| group.can_own_resources());
        let unlisted = marked.filter(|pod| !resources.iter().any(|proxy| proxy.id == pod.id));
        resources.extend(Vec::from_iter(unlisted.cloned()));
        let waiting = pods.as_ref().map_or(&[][..], |pods| &pods.blockers);
        for resource in resources
            .iter_mut()
            .filter(|resource| resource.owned && resource.deleting_since.is_some())
        {
            if let (Detail::Namespace { blockers }, false) =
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
