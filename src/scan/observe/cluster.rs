//! Reads Kubernetes: names for the whole cluster, and details for the groups that need them.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::kubernetes::{Cluster, Pods, Right};
use crate::backend::{Error, Result};
use crate::model::{Activity, Blocker, Detail, GroupId, Inventory, Kind, Names, Probe, Resource};
use crate::plan::{Coverage, Listing, Selection, Snapshot};
use crate::scan::context::Context;

/// The resources and pods of chosen groups.
#[derive(Default)]
pub(super) struct Details {
    pub coverage: Coverage,
    resources: Inventory,
    pods: BTreeMap<GroupId, Result<Pods>>,
}

/// A failure is noted here, and is not the end of the scan: some expiries need no cluster. The
/// bookings scan leaves all but namespaces until a plan asks.
pub(super) async fn names(scan: &Context<'_>) -> Result<Names> {
    let listed = match &scan.cluster {
        Some(cluster) if scan.request.is_bookings_scan() => cluster.namespace_names().await,
        Some(cluster) => cluster.all_names().await,
        None => Ok(Names::default()),
    };
    listed.inspect_err(|error| scan.note(error))
}

pub(super) async fn details(
    scan: &Context<'_>,
    names: &Result<Names>,
    groups: &BTreeSet<GroupId>,
) -> Details {
    let mut details = Details::default();
    let Some(cluster) = &scan.cluster else { return details };
    let read = async {
        let names = names.as_ref().map_err(Error::clone)?;
        let namespaces = groups.iter().filter(|it| names.has_namespace(it)).cloned().collect();
        // An id that is no UUID owns nothing, but a namespace of that name could still show life.
        let is_chosen = matches!(scan.request.groups, Selection::Only(_));
        let may_have_pods =
            |it: &&GroupId| names.has_namespace(it) || !it.can_own_resources() || is_chosen;
        let (named, with_pods) =
            (names.of_all(groups), groups.iter().filter(may_have_pods).cloned().collect());
        let (resources, mut pods) =
            tokio::join!(cluster.resources(&named, &namespaces), cluster.pods(&with_pods));
        let mut resources = resources?;
        if scan.request.is_bookings_scan() {
            add_bound_volumes(cluster, &mut resources).await?;
        }
        add_proxy_pods(cluster, &mut resources, &mut pods).await?;
        Ok((resources, pods))
    };
    match read.await {
        Ok((resources, pods)) => {
            pods.values().filter_map(|pods| pods.as_ref().err()).for_each(|error| scan.note(error));
            (details.resources, details.pods) = (resources, pods);
            details.coverage.cluster = Listing::Listed;
            details.coverage.leftovers =
                if scan.request.is_bookings_scan() { Listing::NotAsked } else { Listing::Listed };
        }
        Err(error) => {
            scan.note(&error);
            details.coverage.cluster = Listing::Failed(error.to_string());
            details.pods = groups.iter().map(|group| (group.clone(), Err(error.clone()))).collect();
        }
    }
    details
}

pub(super) async fn add_leftovers(scan: &Context<'_>, snapshot: &mut Snapshot) -> Result<()> {
    let Some(cluster) = &scan.cluster else { return Ok(()) };
    let names = cluster.leftover_names().await?;
    // A group whose namespace was not read must not seem to have only these.
    let detailed = snapshot.groups.iter().filter(|(_, seen)| seen.activity.pod != Probe::NotMade);
    let detailed = Vec::from_iter(detailed.map(|(group, _)| group.clone()));
    let mut found = cluster.resources(&names.of_all(&detailed), &BTreeSet::new()).await?;
    for group in &detailed {
        for resource in found.take(group) {
            snapshot.group_mut(group).into_iter().for_each(|seen| seen.learn(resource.clone()));
        }
    }
    snapshot.coverage.leftovers = Listing::Listed;
    Ok(())
}

/// A namespace's deadline turns on the volumes that its claims are bound to.
async fn add_bound_volumes(cluster: &Cluster, resources: &mut Inventory) -> Result<()> {
    let bound =
        resources.iter().filter_map(|(_, claim)| Some((Kind::Volume, claim.bound_volume()?)));
    let volumes = cluster.resources(&Vec::from_iter(bound), &BTreeSet::new()).await?;
    resources.merge(volumes);
    Ok(())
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
    for (group, mut pod) in found {
        if let Detail::ProxyPod { may_delete: granted, .. } = &mut pod.detail {
            *granted = may_delete;
        }
        resources.push(group, pod);
    }
    Ok(())
}

impl Details {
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
