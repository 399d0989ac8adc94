//! Reads of one group, made only for the few groups that are about to be acted on.

use k8s_openapi::api::core::v1::Pod;
use strum::IntoEnumIterator;

use super::api::{Collection, Metadata};
use super::{Cluster, convert};
use crate::backend::Result;
use crate::model::{
    ADMIRALTY_DOMAIN, Carrier, Detail, GroupId, Inventory, Kind, PodSighting, Resource, ResourceId,
};

impl Cluster {
    /// A pod in the group's namespace, Running if any is.
    pub async fn pod_in(&self, group: &GroupId) -> Result<Option<PodSighting>> {
        let sight = |best: &mut Option<PodSighting>, pod: Pod| {
            if best.as_ref().is_none_or(|best| !best.running) {
                let running =
                    pod.status.is_some_and(|status| status.phase.as_deref() == Some("Running"));
                *best = Some(PodSighting { name: pod.metadata.name.unwrap_or_default(), running });
            }
        };
        match group.could_name_a_namespace() {
            true => self.list(Collection::PODS, Some(group.as_str()), sight).await,
            false => Ok(None),
        }
    }

    /// The pods in the group's namespace that are bound to a node.
    pub async fn bound_pods(&self, group: &GroupId) -> Result<Vec<Resource>> {
        let add = |pods: &mut Vec<Resource>, pod: Pod| {
            if let Some(node) = pod.spec.and_then(|spec| spec.node_name) {
                // A forced delete sets the grace period to zero; after that only finalizers hold it.
                let forced = pod.metadata.deletion_grace_period_seconds == Some(0);
                pods.extend(
                    (!forced)
                        .then(|| convert::resource(Kind::Pod, pod.metadata, Detail::Pod { node })),
                );
            }
        };
        self.list(Collection::PODS, Some(group.as_str()), add).await
    }

    /// One resource for each object in the group's namespace that carries Admiralty's finalizers.
    pub async fn admiralty_finalizers(&self, group: &GroupId) -> Result<Vec<Resource>> {
        let mut all = Vec::new();
        for carrier in Carrier::iter() {
            let add = |found: &mut Vec<Resource>, Metadata { mut metadata }| {
                let is_admiraltys = |finalizer: &String| {
                    finalizer.split_once('/').is_some_and(|(domain, _)| domain == ADMIRALTY_DOMAIN)
                };
                let (admiraltys, others): (Vec<_>, Vec<_>) =
                    metadata.finalizers.take().into_iter().flatten().partition(is_admiraltys);
                if !admiraltys.is_empty() {
                    let object = metadata.name.take().unwrap_or_default();
                    metadata.name = Some(format!("{carrier}/{object}"));
                    found.push(convert::resource(
                        Kind::Finalizer,
                        metadata,
                        Detail::Finalizer { carrier, object, others },
                    ));
                }
            };
            all.append(
                &mut self.list(Collection::carrying(carrier), Some(group.as_str()), add).await?,
            );
        }
        Ok(all)
    }

    /// A Target's kubeconfig Secret. One that cannot be read is returned marked as such.
    pub async fn kubeconfig_secret(&self, target: &Resource) -> Option<Resource> {
        let Detail::Target { kubeconfig_secret: Some(name) } = &target.detail else { return None };
        let detail = Detail::Secret { target: target.id.name.clone() };
        match self.get::<Metadata>(Collection::SECRETS, target.id.location.as_deref(), name).await {
            Ok(secret) => {
                secret.map(|secret| convert::resource(Kind::Secret, secret.metadata, detail))
            }
            Err(error) => {
                let id = ResourceId {
                    kind: Kind::Secret,
                    name: name.clone(),
                    location: target.id.location.clone(),
                    uid: None,
                };
                Some(Resource { unreadable: Some(error.to_string()), ..Resource::new(id, detail) })
            }
        }
    }

    /// The group's namespace as it is now, if it exists.
    pub async fn namespace_now(&self, group: &GroupId) -> Result<Option<Resource>> {
        let namespace = self.get::<Metadata>(Collection::NAMESPACES, None, group.as_str()).await?;
        Ok(namespace
            .map(|namespace| convert::resource(Kind::Namespace, namespace.metadata, Detail::None)))
    }

    /// The group's claims as they are now, with their volumes and those that were `listed`.
    pub async fn storage_now(&self, group: &GroupId, listed: &[Resource]) -> Result<Vec<Resource>> {
        let mut fresh: Inventory =
            self.list(Collection::CLAIMS, Some(group.as_str()), convert::add_claim).await?;
        let names =
            fresh.of(group).iter().chain(listed).filter_map(|resource| match &resource.detail {
                Detail::Claim { volume } => volume.clone(),
                Detail::Volume(_) => Some(resource.id.name.clone()),
                _ => None,
            });
        for name in names.collect::<std::collections::BTreeSet<_>>() {
            if let Some(volume) = self.get(Collection::VOLUMES, None, &name).await? {
                convert::add_volume(&mut fresh, volume, &self.volume_pattern);
            }
        }
        Ok(fresh.of(group).to_vec())
    }
}
