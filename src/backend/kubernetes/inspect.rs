//! Detailed reads, made only for the few runs that are about to be acted on.

use std::collections::BTreeSet;

use kube::api::ListParams;
use strum::IntoEnumIterator;

use super::api::{Collection, Metadata};
use super::pods::Pod;
use super::{Cluster, convert};
use crate::backend::Result;
use crate::model::{
    Carrier, Detail, GroupId, Inventory, Kind, Resource, ResourceId, is_admiraltys,
};

impl Cluster {
    /// What could be forced out of these namespaces: the pods that are bound to a node, and one
    /// resource for each object that carries Admiralty's finalizers.
    pub async fn holders(&self, groups: &BTreeSet<GroupId>) -> Result<Inventory> {
        let add = |all: &mut Inventory, found: Option<Resource>| {
            found.into_iter().for_each(|resource| convert::add_content(all, resource))
        };
        let mut all = self
            .inside(groups, Collection::PODS, |all, pod: Pod| add(all, pod.into_bound()))
            .await?;
        for carrier in Carrier::iter() {
            let add = |all: &mut Inventory, object| add(all, admiralty_finalizers(carrier, object));
            all.merge(self.inside(groups, Collection::carrying(carrier), add).await?);
        }
        Ok(all)
    }

    /// A Target's kubeconfig Secret, if it has a keep marker or cannot be read.
    pub async fn marked_secret(&self, target: &Resource) -> Option<Resource> {
        let Detail::Target { kubeconfig_secret: Some(name) } = &target.detail else { return None };
        let location = &target.id.location;
        match self.get::<Metadata>(Collection::SECRETS, location.as_deref(), name).await {
            Ok(secret) => Some(convert::resource(Kind::Secret, secret?.metadata, Detail::None))
                .filter(|secret| secret.marker.is_some()),
            Err(error) => {
                let (name, location) = (name.clone(), location.clone());
                let id = ResourceId { kind: Kind::Secret, name, location, uid: None };
                let unreadable = Some(error.to_string());
                Some(Resource { unreadable, ..Resource::new(id, Detail::None) })
            }
        }
    }

    /// Whether the whole cluster has just one Target.
    pub async fn has_one_target(&self) -> Result<bool> {
        let some = self.peek::<Metadata>(Collection::TARGETS, None, ListParams::default().limit(2));
        Ok(some.await?.is_some_and(|targets| targets.len() == 1))
    }
}

fn admiralty_finalizers(
    carrier: Carrier,
    Metadata { mut metadata, .. }: Metadata,
) -> Option<Resource> {
    let (admiraltys, others): (Vec<_>, Vec<_>) =
        metadata.finalizers.take().into_iter().flatten().partition(|name| is_admiraltys(name));
    let object = metadata.name.take().filter(|_| !admiraltys.is_empty())?;
    metadata.name = Some(format!("{carrier}/{object}"));
    Some(convert::resource(
        Kind::Finalizer,
        metadata,
        Detail::Finalizer { carrier, object, others },
    ))
}
