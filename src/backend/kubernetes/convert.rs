//! Converts API objects into resources, and finds which run each one belongs to.

use k8s_openapi::api::core::v1::{
    NamespaceSpec, NamespaceStatus, NodeStatus, PersistentVolumeClaimSpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::api::{Metadata, Object, Shape};
use crate::model::{
    ADMIRALTY_DOMAIN, Attribution, Blocker, Detail, GroupId, Inventory, Kind, Marker, Resource,
    ResourceId,
};

pub(super) const NODE_PREFIX: &str = "admiralty-";
pub(super) const BINDING_PREFIX: &str = "admiralty-source-";
const TARGET_NAMESPACE_LABEL: &str = "multicluster.admiralty.io/target-namespace";

type Namespace = Object<NamespaceSpec, NamespaceStatus>;
type Node = Object<IgnoredAny, NodeStatus>;
pub(super) type Claim = Object<PersistentVolumeClaimSpec, IgnoredAny>;
type Target = Object<Value, IgnoredAny>;

impl Shape for Namespace {}
impl Shape for Node {}
impl Shape for Claim {}
impl Shape for Target {}

pub(super) fn resource(kind: Kind, meta: ObjectMeta, detail: Detail) -> Resource {
    let pairs = [&meta.labels, &meta.annotations].into_iter().flatten().flatten();
    let marker = Marker::among(pairs.map(|(key, value)| (key.as_str(), value.as_str())));
    let id = ResourceId {
        kind,
        name: meta.name.unwrap_or_default(),
        location: meta.namespace,
        uid: meta.uid,
    };
    Resource {
        version: meta.resource_version,
        created_at: meta.creation_timestamp.map(|time| time.0),
        finalizers: meta
            .finalizers
            .filter(|_| meta.deletion_timestamp.is_some())
            .unwrap_or_default(),
        deleting_since: meta.deletion_timestamp.map(|time| time.0),
        marker,
        ..Resource::new(id, detail)
    }
}

pub(super) fn add_namespace(inventory: &mut Inventory, namespace: Namespace) {
    let blockers = blockers(&namespace);
    let namespace = resource(
        Kind::Namespace,
        namespace.metadata,
        Detail::Namespace { blockers, may_hide_snapshots: false },
    );
    let name = &namespace.id.name;
    inventory.add(Attribution::of(name, GroupId::parse(name)), namespace);
}

fn blockers(namespace: &Namespace) -> Vec<Blocker> {
    if namespace.metadata.deletion_timestamp.is_none() {
        return Vec::new();
    }
    // A finalizer on the namespace itself sets no condition.
    let in_spec = namespace.spec.iter().flat_map(|spec| spec.finalizers.iter().flatten());
    let finalizers = (namespace.metadata.finalizers.iter().flatten())
        .map(|finalizer| Blocker::NamespaceFinalizer { finalizer: finalizer.clone() });
    let in_spec = (in_spec.filter(|finalizer| *finalizer != "kubernetes"))
        .map(|finalizer| Blocker::SpecFinalizer { finalizer: finalizer.clone() });
    let conditions = namespace.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let reported =
        conditions.filter(|condition| condition.status == "True").filter_map(|condition| {
            let message = condition.message.clone()?;
            match condition.type_.as_str() {
                "NamespaceFinalizersRemaining" => Some(Blocker::ContentFinalizers { message }),
                "NamespaceDeletionDiscoveryFailure" => Some(Blocker::ApiService { message }),
                "NamespaceDeletionContentFailure" => Some(Blocker::Content { message }),
                _ => None,
            }
        });
    finalizers.chain(in_spec).chain(reported).collect()
}

/// What is in a run's namespace is the run's.
pub(super) fn add_content(inventory: &mut Inventory, content: Resource) {
    if let Some(group) = content.id.location.as_deref().and_then(GroupId::parse) {
        inventory.push(group, content);
    }
}

pub(super) fn add_claim(inventory: &mut Inventory, claim: Claim) {
    let volume = claim.spec.and_then(|spec| spec.volume_name).filter(|name| is_name(name));
    add_content(inventory, resource(Kind::Claim, claim.metadata, Detail::Claim { volume }));
}

pub(super) fn add_target(inventory: &mut Inventory, target: Target) {
    let kubeconfig_secret = target.spec.unwrap_or_default()["kubeconfigSecret"]["name"]
        .as_str()
        .filter(|it| is_name(it))
        .map(str::to_owned);
    add_content(
        inventory,
        resource(Kind::Target, target.metadata, Detail::Target { kubeconfig_secret }),
    );
}

/// The API server takes any text as a reference to another object, and it becomes part of a URL.
pub(super) fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
}

pub(super) fn add_source(inventory: &mut Inventory, source: Metadata) {
    add_content(inventory, resource(Kind::Source, source.metadata, Detail::None));
}

pub(super) fn add_snapshot(inventory: &mut Inventory, snapshot: Metadata) {
    add_content(inventory, resource(Kind::Snapshot, snapshot.metadata, Detail::None));
}

pub(super) fn add_binding(inventory: &mut Inventory, binding: Metadata) {
    let mut owners = binding.metadata.owner_references.iter().flatten();
    let of_source = owners.any(|owner| {
        owner.kind == "Source" && owner.api_version.split('/').next() == Some(ADMIRALTY_DOMAIN)
    });
    let binding = resource(Kind::Binding, binding.metadata, Detail::None);
    let name = &binding.id.name;
    inventory.add(
        Attribution::of(name, Attribution::owner_after(BINDING_PREFIX, name).filter(|_| of_source)),
        binding,
    );
}

pub(super) fn add_node(inventory: &mut Inventory, node: Node) {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let ready =
        conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True");
    let label = node
        .metadata
        .labels
        .as_ref()
        .and_then(|labels| labels.get(TARGET_NAMESPACE_LABEL))
        .cloned();
    let node = resource(Kind::Node, node.metadata, Detail::Node { ready });
    let owner = Attribution::owner_after(NODE_PREFIX, &node.id.name);
    let owner = owner.filter(|group| label.is_none_or(|label| label == group.as_str()));
    inventory.add(Attribution::of(&node.id.name, owner), node);
}
