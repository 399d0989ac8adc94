//! What exists in Kubernetes and MinIO, as it was seen.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::{Attribution, GroupId, Marker};

/// The API group of Admiralty's kinds, and the prefix of its labels and finalizers.
pub const ADMIRALTY_DOMAIN: &str = "multicluster.admiralty.io";

/// Declared in the order of teardown.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Secret,
    Target,
    Source,
    Namespace,
    Claim,
    Binding,
    Finalizer,
    Pod,
    Node,
    Volume,
    Account,
    Bucket,
}

impl Kind {
    pub fn is_in_minio(self) -> bool {
        matches!(self, Self::Account | Self::Bucket)
    }
}

/// One incarnation of a resource: the same name created again is another id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ResourceId {
    pub kind: Kind,
    pub name: String,
    /// The namespace or MinIO server that it is in.
    pub location: Option<String>,
    /// The Kubernetes UID, or a bucket's creation time. Accounts have none.
    pub uid: Option<String>,
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)?;
        match &self.location {
            Some(server) if self.kind.is_in_minio() => write!(f, " on {server}"),
            _ => Ok(()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub id: ResourceId,
    /// False for what only mentions the group, or is only claimed by it. That is never deleted.
    pub owned: bool,
    /// The Kubernetes resource version.
    pub version: Option<String>,
    pub deleting_since: Option<Timestamp>,
    pub marker: Option<Marker>,
    /// Set when a read that its deletion depends on has failed.
    pub unreadable: Option<String>,
    pub detail: Detail,
}

impl Resource {
    pub fn new(id: ResourceId, detail: Detail) -> Self {
        Self {
            id,
            owned: true,
            version: None,
            deleting_since: None,
            marker: None,
            unreadable: None,
            detail,
        }
    }

    pub fn kind(&self) -> Kind {
        self.id.kind
    }

    /// Whether this is the group's own resource of that kind.
    pub fn is(&self, kind: Kind) -> bool {
        self.owned && self.id.kind == kind
    }
}

/// What the rules need to know of some kinds beyond their metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    Namespace {
        blockers: Vec<Blocker>,
    },
    Target {
        kubeconfig_secret: Option<String>,
    },
    Secret {
        target: String,
    },
    Claim {
        volume: Option<String>,
    },
    Node {
        ready: bool,
    },
    Volume(Volume),
    Bucket {
        replicated: bool,
    },
    Pod {
        node: String,
    },
    /// Admiralty's finalizers on one object. `others` are the rest, which stay.
    Finalizer {
        carrier: Carrier,
        object: String,
        others: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    /// The name of its claim, when that is in the group's namespace.
    pub claim: Option<String>,
    /// Whether the data outlives the claim: the reclaim policy is Retain.
    pub retains_data: bool,
    /// As JSON, for the journal. Only the group's own volumes carry one.
    pub manifest: Option<String>,
}

/// The kinds that Admiralty puts its finalizers on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Carrier {
    Pod,
    Secret,
    ConfigMap,
    Service,
    Ingress,
}

/// Something that keeps a Terminating namespace from going.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Blocker {
    NamespaceFinalizer { finalizer: String },
    ContentFinalizers { message: String },
    ApiService { message: String },
    Content { message: String },
    Pod { name: String, node: String },
}

impl Blocker {
    /// What the operator can do about it.
    pub fn remedy(&self, namespace: &str) -> String {
        match self {
            Self::NamespaceFinalizer { finalizer } => format!(
                "start the controller that owns {finalizer}; if it is gone for good, remove the \
                 finalizer with `kubectl edit namespace {namespace}`"
            ),
            Self::ContentFinalizers { message } if message.contains(ADMIRALTY_DOMAIN) => {
                "start Admiralty's agent, or set admiralty.unstick_after".to_owned()
            }
            Self::ContentFinalizers { .. } => {
                "start the controller that owns the finalizer; if it is gone for good, remove the \
                 finalizer from the objects that carry it"
                    .to_owned()
            }
            Self::ApiService { .. } => {
                "find it with `kubectl get apiservice | grep False`, then repair or delete it"
                    .to_owned()
            }
            Self::Content { .. } => {
                format!("see what is left with `kubectl get all -n {namespace}`")
            }
            Self::Pod { name, .. } => format!(
                "if the node is dead, `kubectl delete pod {name} -n {namespace} --force --grace-period=0`; \
                 admiralty.unstick_after does this for the group's virtual nodes"
            ),
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NamespaceFinalizer { finalizer } => {
                write!(f, "finalizer {finalizer} on the namespace")
            }
            Self::ContentFinalizers { message } | Self::Content { message } => f.write_str(message),
            Self::ApiService { message } => write!(f, "an APIService does not answer: {message}"),
            Self::Pod { name, node } => write!(f, "pod {name} waits for node {node}"),
        }
    }
}

/// Listed resources, by the group that they belong to or mention.
#[derive(Clone, Debug, Default)]
pub struct Inventory(BTreeMap<GroupId, Vec<Resource>>);

impl Inventory {
    pub fn add(&mut self, attribution: Attribution, resource: Resource) {
        match attribution {
            Attribution::Owned(group) => self.push(group, resource),
            Attribution::Mentions(groups) => {
                for group in groups {
                    self.push(group, Resource { owned: false, ..resource.clone() });
                }
            }
        }
    }

    pub fn push(&mut self, group: GroupId, resource: Resource) {
        // Most groups have a namespace and little else; the default first growth is four.
        self.0.entry(group).or_insert_with(|| Vec::with_capacity(1)).push(resource);
    }

    pub fn merge(&mut self, other: Self) {
        for (group, mut resources) in other.0 {
            self.0.entry(group).or_default().append(&mut resources);
        }
    }

    pub fn of(&self, group: &GroupId) -> &[Resource] {
        self.0.get(group).map_or(&[], Vec::as_slice)
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.0.keys()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&GroupId, &Resource)> {
        self.0.iter().flat_map(|(group, all)| all.iter().map(move |resource| (group, resource)))
    }
}
