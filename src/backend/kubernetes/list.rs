//! Reads the resources of chosen groups in full: by name when they are few, by one list of each
//! kind when they are many.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::PersistentVolume;
use kube::api::ListParams;
use strum::IntoEnumIterator;

use super::api::{Collection, Metadata, Shape};
use super::pods::{Pod, Pods};
use super::{Cluster, Fetch, KUBERNETES, convert, volumes};
use crate::backend::Result;
use crate::model::{GroupId, Inventory, Kind, Names};

/// What is inside namespaces and could hold them.
#[derive(Debug, Default)]
pub struct Contents {
    pub resources: Inventory,
    pub pods: BTreeMap<GroupId, Pods>,
}

impl Cluster {
    /// The resources of these groups, whose `names` were listed earlier.
    pub async fn resources(
        &self,
        groups: &BTreeSet<GroupId>,
        names: &Names,
        fetch: Fetch,
    ) -> Result<Inventory> {
        if fetch == Fetch::ByList {
            let has = |kind| {
                groups.iter().flat_map(|group| names.of(group)).any(|name| name.kind == kind)
            };
            return self.list_resources(has, |group| groups.contains(group)).await;
        }
        let one = |group: GroupId| async move {
            let named = names.of(&group).iter().map(|name| (name.kind, &*name.text)).collect();
            let contents = async {
                match names.has_namespace(&group) {
                    true => self.contents_of(&group).await,
                    false => Ok(Inventory::default()),
                }
            };
            let (mut found, contents) = tokio::try_join!(self.named(named), contents)?;
            found.merge(contents);
            found.retain(|other| *other == group);
            Ok(found)
        };
        merged(stream::iter(groups.iter().cloned()).map(one).buffer_unordered(self.concurrency))
            .await
    }

    pub async fn everything(&self) -> Result<Inventory> {
        self.list_resources(|_| true, |_| true).await
    }

    /// Lists the kinds that have names, and keeps what belongs to the wanted groups.
    async fn list_resources(
        &self,
        has: impl Fn(Kind) -> bool,
        is_wanted: impl Fn(&GroupId) -> bool,
    ) -> Result<Inventory> {
        let (has, wanted) = (&has, &is_wanted);
        let in_namespaces = has(Kind::Namespace);
        let lists = Kind::iter().map(async |kind| match kind {
            Kind::Namespace if has(kind) => self.list_wanted(Collection::NAMESPACES, convert::add_namespace, wanted).await,
            Kind::Claim if in_namespaces => self.list_wanted(Collection::CLAIMS, convert::add_claim, wanted).await,
            Kind::Target if in_namespaces => self.list_wanted(Collection::TARGETS, convert::add_target, wanted).await,
            Kind::Source if in_namespaces => self.list_wanted(Collection::SOURCES, convert::add_source, wanted).await,
            Kind::Volume if has(kind) => self.list_wanted(Collection::VOLUMES, self.add_volume(), wanted).await,
            Kind::Node if has(kind) => self.list_wanted(Collection::NODES, convert::add_node, wanted).await,
            Kind::Binding if has(kind) => self.list_wanted(Collection::BINDINGS, convert::add_binding, wanted).await,
            Kind::Namespace | Kind::Claim | Kind::Target | Kind::Source | Kind::Volume | Kind::Node | Kind::Binding
            // These are never listed here.
            | Kind::Secret | Kind::Finalizer | Kind::Pod | Kind::Account | Kind::Bucket => Ok(Inventory::default()),
        });
        Ok(try_join_all(lists).await?.into_iter().collect())
    }

    fn add_volume(&self) -> impl Fn(&mut Inventory, PersistentVolume) {
        |inventory, volume| volumes::add_volume(inventory, volume, &self.volume_pattern)
    }

    async fn list_wanted<T: Shape>(
        &self,
        collection: Collection,
        add: impl Fn(&mut Inventory, T),
        is_wanted: impl Fn(&GroupId) -> bool,
    ) -> Result<Inventory> {
        let add_if_wanted = |all: &mut Inventory, object| {
            let mut one = Inventory::default();
            add(&mut one, object);
            one.retain(&is_wanted);
            all.merge(one);
        };
        self.list(collection, None, add_if_wanted).await
    }

    /// Those of these resources outside namespaces that still exist.
    pub async fn named(&self, names: BTreeSet<(Kind, &str)>) -> Result<Inventory> {
        let each = names.into_iter().map(async |(kind, name)| match kind {
            Kind::Namespace => self.one(Collection::NAMESPACES, name, convert::add_namespace).await,
            Kind::Volume => self.one(Collection::VOLUMES, name, self.add_volume()).await,
            Kind::Node => self.one(Collection::NODES, name, convert::add_node).await,
            Kind::Binding => self.one(Collection::BINDINGS, name, convert::add_binding).await,
            Kind::Secret
            | Kind::Target
            | Kind::Source
            | Kind::Claim
            | Kind::Finalizer
            | Kind::Pod
            | Kind::Account
            | Kind::Bucket => Ok(Inventory::default()),
        });
        merged(stream::iter(each).buffer_unordered(self.concurrency)).await
    }

    async fn one<T: Shape>(
        &self,
        collection: Collection,
        name: &str,
        add: impl Fn(&mut Inventory, T),
    ) -> Result<Inventory> {
        let mut found = Inventory::default();
        self.get(collection, None, name)
            .await?
            .into_iter()
            .for_each(|object| add(&mut found, object));
        Ok(found)
    }

    /// The claims, Targets and Sources in the group's namespace.
    pub async fn contents_of(&self, group: &GroupId) -> Result<Inventory> {
        let namespace = Some(group.as_str());
        let parts = tokio::try_join!(
            self.list(Collection::CLAIMS, namespace, convert::add_claim),
            self.list(Collection::TARGETS, namespace, convert::add_target),
            self.list(Collection::SOURCES, namespace, convert::add_source),
        )?;
        Ok(<[Inventory; 3]>::from(parts).into_iter().collect())
    }

    /// The contents of every namespace, if each kind fits in one page.
    pub async fn contents_if_small(&self) -> Result<Option<Contents>> {
        let (Some(claims), Some(targets), Some(sources), Some(pods)) = tokio::try_join!(
            self.only_page(Collection::CLAIMS),
            self.only_page(Collection::TARGETS),
            self.only_page(Collection::SOURCES),
            self.only_page::<Pod>(Collection::PODS),
        )?
        else {
            return Ok(None);
        };
        let mut all = Contents::default();
        claims.into_iter().for_each(|claim| convert::add_claim(&mut all.resources, claim));
        targets.into_iter().for_each(|target| convert::add_target(&mut all.resources, target));
        sources.into_iter().for_each(|source| convert::add_source(&mut all.resources, source));
        pods.into_iter().for_each(|pod| all.pods.entry(pod.group()).or_default().add(pod));
        Ok(Some(all))
    }

    /// What tells this cluster from any other: the UID of a namespace that cannot be deleted.
    pub async fn uid(&self) -> Result<String> {
        let namespace = self.get::<Metadata>(Collection::NAMESPACES, None, "kube-system").await?;
        let uid = namespace.and_then(|namespace| namespace.metadata.uid);
        uid.ok_or_else(|| {
            KUBERNETES.error("identify the cluster", "it has no namespace kube-system")
        })
    }

    /// Fails unless namespaces could be listed now.
    pub async fn ping(&self) -> Result<()> {
        self.serves(Collection::NAMESPACES).await.map(drop)
    }

    pub async fn has_admiralty(&self) -> Result<bool> {
        self.serves(Collection::TARGETS).await
    }

    async fn serves(&self, collection: Collection) -> Result<bool> {
        Ok(self.peek::<Metadata>(collection, None, ListParams::default().limit(1)).await?.is_some())
    }
}

async fn merged(parts: impl Stream<Item = Result<Inventory>>) -> Result<Inventory> {
    Ok(parts.try_collect::<Vec<_>>().await?.into_iter().collect())
}
