//! API objects into resources, and the rules for whose they are.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::api::core::v1::{
    NamespaceSpec, NamespaceStatus, Node, PersistentVolume, PersistentVolumeClaim, Pod,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::api::{Metadata, Shape};
use crate::model::{
    ADMIRALTY_DOMAIN, Attribution, Blocker, Detail, GroupId, Inventory, KEEP_MARKER, Kind, Marker,
    Pattern, Resource, ResourceId, Volume,
};

const TARGET_NAMESPACE_LABEL: &str = "multicluster.admiralty.io/target-namespace";

impl Shape for Namespace {}
impl Shape for Node {}
impl Shape for PersistentVolume {}
impl Shape for PersistentVolumeClaim {}
impl Shape for Pod {}
impl Shape for Target {}

#[derive(Deserialize)]
pub(super) struct Target {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Value,
}

/// There are thousands of these, and most of each is its managed fields, which this skips.
#[derive(Deserialize)]
pub(super) struct Namespace {
    metadata: NamespaceMeta,
    spec: Option<NamespaceSpec>,
    status: Option<NamespaceStatus>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NamespaceMeta {
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    deletion_timestamp: Option<Time>,
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
    finalizers: Option<Vec<String>>,
}

pub(super) fn resource(kind: Kind, meta: ObjectMeta, detail: Detail) -> Resource {
    let marks = [&meta.labels, &meta.annotations]
        .into_iter()
        .flatten()
        .filter_map(|marks| marks.get(KEEP_MARKER));
    let marker = marks.filter_map(|value| Marker::parse(value)).max();
    let id = ResourceId {
        kind,
        name: meta.name.unwrap_or_default(),
        location: meta.namespace,
        uid: meta.uid,
    };
    let deleting_since = meta.deletion_timestamp.map(|time| time.0);
    Resource { version: meta.resource_version, deleting_since, marker, ..Resource::new(id, detail) }
}

pub(super) fn add_namespace(inventory: &mut Inventory, namespace: Namespace) {
    let blockers = blockers(&namespace);
    let NamespaceMeta {
        name, uid, resource_version, deletion_timestamp, labels, annotations, ..
    } = namespace.metadata;
    let metadata = ObjectMeta {
        name,
        uid,
        resource_version,
        deletion_timestamp,
        labels,
        annotations,
        ..Default::default()
    };
    let namespace = resource(Kind::Namespace, metadata, Detail::Namespace { blockers });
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
        .chain(in_spec.filter(|finalizer| *finalizer != "kubernetes"))
        .map(|finalizer| Blocker::NamespaceFinalizer { finalizer: finalizer.clone() });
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
    finalizers.chain(reported).collect()
}

/// What is in a group's namespace is the group's.
fn add_content(inventory: &mut Inventory, content: Resource) {
    if let Some(group) = content.id.location.as_deref().and_then(GroupId::parse) {
        inventory.push(group, content);
    }
}

pub(super) fn add_claim(inventory: &mut Inventory, claim: PersistentVolumeClaim) {
    let volume = claim.spec.and_then(|spec| spec.volume_name).filter(|name| !name.is_empty());
    add_content(inventory, resource(Kind::Claim, claim.metadata, Detail::Claim { volume }));
}

pub(super) fn add_target(inventory: &mut Inventory, target: Target) {
    // The CRD takes any text here, and it is about to become part of a URL.
    let is_name = |name: &&str| {
        name.starts_with(char::is_alphanumeric)
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
    };
    let kubeconfig_secret =
        target.spec["kubeconfigSecret"]["name"].as_str().filter(is_name).map(str::to_owned);
    add_content(
        inventory,
        resource(Kind::Target, target.metadata, Detail::Target { kubeconfig_secret }),
    );
}

pub(super) fn add_source(inventory: &mut Inventory, source: Metadata) {
    add_content(inventory, resource(Kind::Source, source.metadata, Detail::None));
}

pub(super) fn add_binding(inventory: &mut Inventory, binding: Metadata) {
    const PREFIX: &str = "admiralty-source-";
    let mut owners = binding.metadata.owner_references.iter().flatten();
    let of_source = owners.any(|owner| {
        owner.kind == "Source" && owner.api_version.split('/').next() == Some(ADMIRALTY_DOMAIN)
    });
    let binding = resource(Kind::Binding, binding.metadata, Detail::None);
    let name = &binding.id.name;
    inventory.add(
        Attribution::of(name, Attribution::owner_after(PREFIX, name).filter(|_| of_source)),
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
    let owner = Attribution::owner_after("admiralty-", &node.id.name);
    let owner = owner.filter(|group| label.is_none_or(|label| label == group.as_str()));
    inventory.add(Attribution::of(&node.id.name, owner), node);
}

/// A volume is a group's when both its name and its claim say so. The group that claims it is
/// told of it either way, since its keep marker and its data bear on that group's namespace.
pub(super) fn add_volume(
    inventory: &mut Inventory,
    mut volume: PersistentVolume,
    pattern: &Pattern,
) {
    volume.metadata.managed_fields = None;
    let name = volume.metadata.name.clone().unwrap_or_default();
    let spec = volume.spec.as_ref();
    let claim = spec.and_then(|spec| spec.claim_ref.as_ref());
    let claimant = claim.and_then(|claim| GroupId::parse(claim.namespace.as_deref()?));
    let owned = claimant.is_some() && claimant == pattern.owner(&name);
    let detail = Volume {
        claim: claim.and_then(|claim| claim.name.clone()),
        retains_data: spec
            .is_some_and(|spec| spec.persistent_volume_reclaim_policy.as_deref() == Some("Retain")),
        manifest: owned.then(|| manifest(&volume)),
    };
    let unclaimed = Detail::Volume(Volume { claim: None, manifest: None, ..detail });
    let volume = resource(Kind::Volume, volume.metadata, Detail::Volume(detail));

    if !owned {
        for group in GroupId::inside(&name).filter(|group| Some(group) != claimant.as_ref()) {
            inventory.push(group, Resource { owned, detail: unclaimed.clone(), ..volume.clone() });
        }
    }
    if let Some(group) = claimant {
        inventory.push(group, Resource { owned, ..volume });
    }
}

/// The volume as JSON, for the journal. Some drivers take credentials inline, and those are cut out.
fn manifest(volume: &PersistentVolume) -> String {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)(pass|secret|token|key|credential)[\w.-]*[= ]")
            .expect("a constant pattern")
    });
    let mut manifest = serde_json::to_value(volume).unwrap_or_default();
    if let Some(annotations) =
        manifest.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut)
    {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    for path in ["/spec/mountOptions", "/spec/csi/volumeAttributes", "/spec/flexVolume/options"] {
        let options: Vec<(&str, &mut Value)> = match manifest.pointer_mut(path) {
            Some(Value::Array(options)) => options.iter_mut().map(|option| ("", option)).collect(),
            Some(Value::Object(options)) => {
                options.iter_mut().map(|(name, option)| (name.as_str(), option)).collect()
            }
            _ => Vec::new(),
        };
        for (name, option) in options {
            if CREDENTIAL.is_match(&format!("{name}={}", option.as_str().unwrap_or_default())) {
                *option = "(redacted)".into();
            }
        }
    }
    manifest.to_string()
}
