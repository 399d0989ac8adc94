//! Reads Kubernetes: names for the whole cluster, and details for the groups that need them.

use std::collections::{BTreeMap, BTreeSet};

use crate::backend::kubernetes::{Cluster, Fetch, Pods};
use crate::backend::{Error, Result};
use crate::model::{Activity, Blocker, Detail, GroupId, Inventory, Names, Probe, Resource};
use crate::plan::{Listing, is_few};
use crate::scan::context::Context;

/// The names that this scan has listed. Each kind is listed at most once.
#[derive(Default)]
pub struct ClusterNames {
    pub(super) names: Names,
    has_namespaces: bool,
    has_leftovers: bool,
    failure: Option<Error>,
}

/// The resources and pods of chosen groups.
#[derive(Default)]
pub(super) struct Details {
    pub listing: Listing,
    resources: Inventory,
    pods: BTreeMap<GroupId, Result<Pods>>,
}

impl ClusterNames {
    /// Lists the namespaces and, if asked, what is outside them. A failure is noted and kept.
    pub(super) async fn list(&mut self, scan: &Context<'_>, with_leftovers: bool) {
        let Some(cluster) = scan.cluster.as_ref().filter(|_| self.failure.is_none()) else {
            return;
        };
        let (lacks_namespaces, lacks_leftovers) =
            (!self.has_namespaces, with_leftovers && !self.has_leftovers);
        let listed = tokio::try_join!(
            async {
                if lacks_namespaces {
                    cluster.namespace_names().await
                } else {
                    Ok(Names::default())
                }
            },
            async {
                if lacks_leftovers { cluster.leftover_names().await } else { Ok(Names::default()) }
            },
        );
        match listed {
            Ok((namespaces, leftovers)) => {
                self.names.merge(namespaces);
                self.names.merge(leftovers);
                (self.has_namespaces, self.has_leftovers) =
                    (true, self.has_leftovers || with_leftovers);
            }
            Err(error) => self.fail(scan, error),
        }
    }

    pub(super) async fn details(
        &mut self,
        scan: &Context<'_>,
        groups: &BTreeSet<GroupId>,
    ) -> Details {
        let no_pods = || groups.iter().map(|group| (group.clone(), Ok(Pods::default()))).collect();
        let Some(cluster) = &scan.cluster else {
            return Details { pods: no_pods(), ..Details::default() };
        };
        self.list(scan, !groups.is_empty()).await;
        let read = match &self.failure {
            Some(error) => Err(error.clone()),
            None => self.read(cluster, groups).await,
        };
        match read {
            Ok((resources, found)) => {
                found
                    .values()
                    .filter_map(|pods| pods.as_ref().err())
                    .for_each(|error| scan.note(error));
                let mut pods: BTreeMap<_, _> = no_pods();
                pods.extend(found);
                Details { listing: Listing::Listed, resources, pods }
            }
            Err(error) => {
                let pods = groups.iter().map(|group| (group.clone(), Err(error.clone()))).collect();
                let listing = Listing::Failed(error.to_string());
                self.fail(scan, error);
                Details { listing, pods, ..Details::default() }
            }
        }
    }

    async fn read(
        &self,
        cluster: &Cluster,
        groups: &BTreeSet<GroupId>,
    ) -> Result<(Inventory, BTreeMap<GroupId, Result<Pods>>)> {
        let names = &self.names;
        let named: BTreeSet<_> =
            groups.iter().filter(|group| !names.of(group).is_empty()).cloned().collect();
        // An id that is no UUID owns nothing, but a namespace of that name could still show life.
        let may_have_pods =
            |group: &&GroupId| names.has_namespace(group) || !group.can_own_resources();
        let with_pods: BTreeSet<_> = groups.iter().filter(may_have_pods).cloned().collect();
        let total = names.groups().len();
        let (resources, pods) = tokio::join!(
            cluster.resources(&named, names, fetch(named.len(), total)),
            cluster.pods(&with_pods, fetch(with_pods.len(), total)),
        );
        Ok((resources?, pods))
    }

    fn fail(&mut self, scan: &Context<'_>, error: Error) {
        scan.note(&error);
        self.failure = Some(error);
    }
}

pub(super) fn fetch(wanted: usize, total: usize) -> Fetch {
    if is_few(wanted, total) { Fetch::ByName } else { Fetch::ByList }
}

impl Details {
    pub fn take(&mut self, group: &GroupId) -> (Vec<Resource>, Activity) {
        let mut resources = self.resources.take(group);
        let Some(pods) = self.pods.remove(group) else { return (resources, Activity::default()) };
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
