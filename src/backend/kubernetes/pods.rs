//! The pods in runs' namespaces: whether a run is active, and what a deleted namespace waits for.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ListParams;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::api::{Collection, Metadata, Object, Shape};
use super::list::FEW;
use super::{Cluster, convert};
use crate::backend::{Fault, Result};
use crate::model::{
    Blocker, Detail, GroupId, Kind, PodSighting, PodState, Resource, is_admiraltys,
};

/// How many pods a namespace names among its blockers.
const NAMED: usize = 5;
const PROXY_SCHEDULER: &str = "admiralty-proxy";

/// As much of a pod as matters here, which is a small part of it.
pub(super) type Pod = Object<Spec, PodStatus>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    node_name: Option<String>,
    scheduler_name: Option<String>,
    restart_policy: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodStatus {
    phase: String,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    state: ContainerState,
    last_state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    running: Option<IgnoredAny>,
    terminated: Option<Terminated>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Terminated {
    finished_at: Option<Time>,
    #[serde(default)]
    exit_code: i32,
}

impl Shape for Pod {}

/// The pods of one namespace.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    pub sighting: Option<PodSighting>,
    /// The first few that only their node can end, or that have finalizers.
    pub blockers: Vec<Blocker>,
    /// Admiralty's proxy pods, with no right to delete them assumed.
    pub proxies: Vec<Resource>,
    /// The pods that have a keep marker, which protects their namespace.
    pub marked: Vec<Resource>,
}

impl Pod {
    fn group(&self) -> GroupId {
        GroupId::of_record(self.metadata.namespace.as_deref().unwrap_or_default())
    }

    fn containers(&self) -> impl Iterator<Item = &Container> {
        self.status
            .iter()
            .flat_map(|it| it.init_container_statuses.iter().chain(&it.container_statuses))
    }

    /// A pod that is being deleted was stopped, perhaps by the watchdog, so its end is not
    /// activity. Neither is a crash after which a container restarts, or a forgotten pod would
    /// never be deleted.
    fn ended_at(&self) -> Option<Timestamp> {
        let ends =
            self.containers().filter_map(|it| it.state.terminated.as_ref()?.finished_at.as_ref());
        let has_ended =
            self.state() == PodState::Ended && self.metadata.deletion_timestamp.is_none();
        ends.map(|time| time.0).max().filter(|_| has_ended)
    }

    /// Whether one of its main containers has exited and will not be started again.
    fn has_exited_container(&self) -> bool {
        let containers = self.status.iter().flat_map(|status| &status.container_statuses);
        let mut exits = containers.filter_map(|container| container.state.terminated.as_ref());
        match self.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref()) {
            Some("Never") => exits.next().is_some(),
            Some("OnFailure") => exits.any(|exit| exit.exit_code == 0),
            _ => false,
        }
    }

    fn state(&self) -> PodState {
        let mut states =
            self.containers().flat_map(|container| [&container.state, &container.last_state]);
        match self.status.as_ref().map_or("", |status| &status.phase) {
            "Succeeded" | "Failed" => PodState::Ended,
            "Running" if self.has_exited_container() => PodState::WorkEnded,
            "Running" => PodState::Running,
            "Pending" | ""
                if states.any(|state| state.running.is_some() || state.terminated.is_some()) =>
            {
                PodState::Starting
            }
            "Pending" | "" => PodState::Waiting,
            _ => PodState::Unknown,
        }
    }

    /// A forced delete sets the grace period to zero; after that only finalizers block the pod's
    /// removal.
    fn awaited_node(&self) -> Option<String> {
        let node = self.spec.as_ref()?.node_name.clone();
        node.filter(|_| self.metadata.deletion_grace_period_seconds != Some(0))
    }

    /// The pod as something to force off its node, if it waits for one.
    pub(super) fn into_bound(self) -> Option<Resource> {
        let node = self.awaited_node()?;
        Some(convert::resource(Kind::Pod, self.metadata, Detail::Pod { node }))
    }
}

impl Pods {
    fn sight(&mut self, pod: PodSighting) {
        self.sighting = self.sighting.take().into_iter().chain([pod]).reduce(PodSighting::and);
    }

    fn add(&mut self, pod: Pod) {
        let name = pod.metadata.name.clone().unwrap_or_default();
        if let Some(node) = pod.awaited_node().filter(|_| self.blockers.len() < NAMED) {
            self.blockers.push(Blocker::Pod { name: name.clone(), node });
        }
        // A pod of unknown age is taken for a new one.
        let created =
            pod.metadata.creation_timestamp.as_ref().map_or(Timestamp::MAX, |time| time.0);
        let one = PodSighting {
            last_end: pod.ended_at(),
            ..PodSighting::of_one(name, pod.state(), created)
        };
        self.sight(one);

        let finalizers = pod.metadata.finalizers.clone().unwrap_or_default();
        // A proxy pod has no finalizer if it was created before the agent had loaded its Target.
        let is_proxy = pod.spec.as_ref().and_then(|it| it.scheduler_name.as_deref())
            == Some(PROXY_SCHEDULER)
            || finalizers.iter().any(|name| is_admiraltys(name));
        let mut owners = pod.metadata.owner_references.iter().flatten();
        let is_replaced =
            pod.state() != PodState::Ended && owners.any(|owner| owner.controller == Some(true));
        let pod = convert::resource(Kind::Pod, pod.metadata, Detail::None);
        if self.blockers.len() < NAMED {
            self.blockers.extend(Blocker::finalizers(&pod.id, &finalizers));
        }
        if is_proxy {
            let detail = Detail::ProxyPod { may_delete: false, is_replaced };
            self.proxies.push(Resource { detail, ..pod.clone() });
        }
        self.marked.extend(pod.marker.is_some().then_some(pod));
    }
}

impl Cluster {
    async fn pods_in(&self, group: &GroupId) -> Result<Pods> {
        match group.could_name_a_namespace() {
            true => self.list(Collection::PODS, Some(group.as_str()), Pods::add).await,
            false => Ok(Pods::default()),
        }
    }

    /// The UIDs of the pods in the run's namespace.
    pub async fn pod_uids(&self, group: &GroupId) -> Result<BTreeSet<String>> {
        let add = |uids: &mut BTreeSet<_>, pod: Metadata| uids.extend(pod.metadata.uid);
        self.list(Collection::PODS, Some(group.as_str()), add).await
    }

    /// The same as [`Self::pods`], plus the pods that started and were removed between two scans.
    /// The scheduler's Events show those for an hour, if the login may list Events.
    pub async fn pods_past_and_present(
        &self,
        groups: &BTreeSet<GroupId>,
    ) -> BTreeMap<GroupId, Result<Pods>> {
        let (mut all, scheduled) = tokio::join!(self.pods(groups), self.scheduled(groups));
        match scheduled {
            Ok(scheduled) => {
                for (group, pod) in scheduled {
                    all.entry(group)
                        .or_insert_with(|| Ok(Pods::default()))
                        .iter_mut()
                        .for_each(|it| it.sight(pod.clone()));
                }
            }
            Err(error) if error.fault == Fault::Denied => {}
            Err(error) => {
                all.extend(groups.iter().map(|group| (group.clone(), Err(error.clone()))))
            }
        }
        all
    }

    /// Each run's pod that was scheduled last, as one that has ended.
    async fn scheduled(
        &self,
        groups: &BTreeSet<GroupId>,
    ) -> Result<BTreeMap<GroupId, PodSighting>> {
        let add = |all: &mut BTreeMap<GroupId, PodSighting>,
                   Metadata { metadata, .. }: Metadata| {
            let group = groups.get(metadata.namespace.as_deref().unwrap_or_default());
            let Some((group, Time(at))) = group.zip(metadata.creation_timestamp) else { return };
            // An Event is named after its object, with a dot and a number.
            let name =
                metadata.name.as_deref().and_then(|it| it.rsplit_once('.')).unwrap_or_default().0;
            if all.get(group).is_none_or(|last| last.created < at) {
                all.insert(
                    group.clone(),
                    PodSighting::of_one(name.to_owned(), PodState::Ended, at),
                );
            }
        };
        let namespaces = match groups.len() <= FEW {
            true => Vec::from_iter(
                groups.iter().filter(|it| it.could_name_a_namespace()).map(|it| Some(it.as_str())),
            ),
            false => vec![None],
        };
        let scheduled = ListParams::default().fields("reason=Scheduled");
        let lists = namespaces
            .into_iter()
            .map(|it| self.list_where(Collection::EVENTS, it, scheduled.clone(), &add));
        Ok(try_join_all(lists).await?.into_iter().flatten().collect())
    }

    /// A result for each run, so that a namespace that cannot be read blocks only its own run. A
    /// run without pods may be left out.
    pub async fn pods(&self, groups: &BTreeSet<GroupId>) -> BTreeMap<GroupId, Result<Pods>> {
        if groups.len() <= FEW {
            let each = groups.iter().map(async |group| (group.clone(), self.pods_in(group).await));
            return join_all(each).await.into_iter().collect();
        }
        let add = |all: &mut BTreeMap<GroupId, Pods>, pod: Pod| {
            if let Some(group) = groups.get(&pod.group()) {
                all.entry(group.clone()).or_default().add(pod);
            }
        };
        match self.list(Collection::PODS, None, add).await {
            Ok(all) => all.into_iter().map(|(group, pods)| (group, Ok(pods))).collect(),
            Err(error) => groups.iter().map(|group| (group.clone(), Err(error.clone()))).collect(),
        }
    }
}
