//! Reads resources in full. The first read of a run and the one before a write both come here.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use kube::api::ListParams;
use serde::de::IgnoredAny;
use strum::IntoEnumIterator;

use super::api::{Collection, Metadata, Object, Shape};
use super::{Cluster, KUBERNETES, convert, volumes};
use crate::backend::call::patiently;
use crate::backend::{Fault, Result};
use crate::model::{Detail, GroupId, Inventory, Kind};

/// Up to this many objects or namespaces are read by name, so that one kept run does not cost a
/// list of the whole cluster. More take one list.
pub(super) const FEW: usize = 8;

impl Cluster {
    /// Those of the `named` resources that still exist, and the contents of these `namespaces`.
    pub async fn resources(
        &self,
        named: &[(Kind, &str)],
        namespaces: &BTreeSet<GroupId>,
    ) -> Result<Inventory> {
        let add_volume =
            |all: &mut Inventory, it| volumes::add_volume(all, it, &self.volume_pattern);
        let each = Kind::iter().map(async |kind| {
            let names = &named.iter().filter(|it| it.0 == kind).map(|it| it.1).collect();
            match kind {
                Kind::Namespace => {
                    self.named(names, Collection::NAMESPACES, convert::add_namespace).await
                }
                Kind::Volume => self.named(names, Collection::VOLUMES, add_volume).await,
                Kind::Node => self.named(names, Collection::NODES, convert::add_node).await,
                Kind::Binding => {
                    self.named(names, Collection::BINDINGS, convert::add_binding).await
                }
                Kind::Claim => {
                    self.inside(namespaces, Collection::CLAIMS, convert::add_claim).await
                }
                Kind::Target => {
                    self.inside(namespaces, Collection::TARGETS, convert::add_target).await
                }
                Kind::Source => {
                    self.inside(namespaces, Collection::SOURCES, convert::add_source).await
                }
                // Snapshots are read below, since the right to list them is optional.
                Kind::Snapshot
                | Kind::Secret
                | Kind::Finalizer
                | Kind::Pod
                | Kind::Account
                | Kind::Bucket => Ok(Inventory::default()),
            }
        });
        let (parts, snapshots) = tokio::try_join!(try_join_all(each), self.snapshots(namespaces))?;
        let mut all = Inventory::from_iter(parts);
        for (_, resource) in all.iter_mut() {
            if let Detail::Namespace { may_hide_snapshots, .. } = &mut resource.detail {
                *may_hide_snapshots = snapshots.is_none();
            }
        }
        all.merge(snapshots.unwrap_or_default());
        Ok(all)
    }

    /// `None` if the cluster has VolumeSnapshots and the login may not list them. The API server checks
    /// rights before it looks for the kind, so a refusal alone does not show that.
    async fn snapshots(&self, namespaces: &BTreeSet<GroupId>) -> Result<Option<Inventory>> {
        match self.inside(namespaces, Collection::SNAPSHOTS, convert::add_snapshot).await {
            Err(error) if error.fault == Fault::Denied => {
                Ok((!self.has_snapshots().await?).then(Inventory::default))
            }
            listed => listed.map(Some),
        }
    }

    /// Whether the cluster has the kind VolumeSnapshot, which any login may ask.
    pub async fn has_snapshots(&self) -> Result<bool> {
        let (action, Collection { group, version, .. }) =
            ("look for the kind VolumeSnapshot", Collection::SNAPSHOTS);
        let request = || {
            http::Request::get(format!("/apis/{group}/{version}"))
                .body(Vec::new())
                .map_err(kube::core::request::Error::BuildRequest)
        };
        let reply = patiently(|| self.send(action, request())).await?;
        if reply.status == http::StatusCode::NOT_FOUND {
            Ok(false)
        } else {
            reply.json::<IgnoredAny>(action).map(|_| true)
        }
    }

    /// The runs whose namespaces contain a claim, a Target or a Source of this name.
    pub async fn groups_holding(&self, name: &str) -> Result<BTreeSet<GroupId>> {
        let collections = [Collection::CLAIMS, Collection::TARGETS, Collection::SOURCES];
        let mut groups = BTreeSet::new();
        for collection in collections.into_iter().filter(|_| convert::is_name(name)) {
            let named = ListParams::default().fields(&format!("metadata.name={name}"));
            let found = self.peek::<Metadata>(collection, None, named).await?.into_iter().flatten();
            groups.extend(found.filter_map(|it| GroupId::parse(&it.metadata.namespace?)));
        }
        Ok(groups)
    }

    /// Every resource that belongs to a run, or mentions one.
    pub async fn everything(&self) -> Result<Inventory> {
        let names = self.all_names().await?;
        self.resources(&names.of_all(names.groups()), &names.groups().cloned().collect()).await
    }

    async fn named<Spec, Status>(
        &self,
        names: &BTreeSet<&str>,
        collection: Collection,
        add: impl Fn(&mut Inventory, Object<Spec, Status>),
    ) -> Result<Inventory>
    where
        Object<Spec, Status>: Shape,
    {
        if names.len() <= FEW {
            let found = try_join_all(names.iter().map(|name| self.get(collection, None, name)));
            let mut all = Inventory::default();
            found.await?.into_iter().flatten().for_each(|object| add(&mut all, object));
            return Ok(all);
        }
        let add_if_named = |all: &mut Inventory, object: Object<Spec, Status>| {
            if object.metadata.name.as_deref().is_some_and(|name| names.contains(name)) {
                add(all, object);
            }
        };
        self.list(collection, None, add_if_named).await
    }

    pub(super) async fn inside<Spec, Status>(
        &self,
        namespaces: &BTreeSet<GroupId>,
        collection: Collection,
        add: impl Fn(&mut Inventory, Object<Spec, Status>),
    ) -> Result<Inventory>
    where
        Object<Spec, Status>: Shape,
    {
        if namespaces.len() <= FEW {
            let each = namespaces.iter().map(|it| self.list(collection, Some(it.as_str()), &add));
            return Ok(try_join_all(each).await?.into_iter().collect());
        }
        let add_if_inside = |all: &mut Inventory, object: Object<Spec, Status>| {
            if object.metadata.namespace.as_deref().is_some_and(|it| namespaces.contains(it)) {
                add(all, object);
            }
        };
        self.list(collection, None, add_if_inside).await
    }

    /// Identifies this cluster: the UID of a namespace that cannot be deleted.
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
