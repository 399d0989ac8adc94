//! What exists in Kubernetes and MinIO, as it was seen.

use std::collections::BTreeMap;

use jiff::Timestamp;
use strum::{Display, EnumIter};

use super::{Attribution, Blocker, GroupId, Kind, Marker, ResourceId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resource {
    pub id: ResourceId,
    /// False for what only mentions the run, or is only claimed by it. That is never deleted.
    pub owned: bool,
    /// The Kubernetes resource version.
    pub version: Option<String>,
    pub created_at: Option<Timestamp>,
    pub deleting_since: Option<Timestamp>,
    /// Known only once it is being deleted.
    pub finalizers: Vec<String>,
    /// A volume's capacity, or MinIO's figure for a bucket. `None` when it is not known.
    pub bytes: Option<u64>,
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
            created_at: None,
            deleting_since: None,
            finalizers: Vec::new(),
            bytes: None,
            marker: None,
            unreadable: None,
            detail,
        }
    }

    pub fn kind(&self) -> Kind {
        self.id.kind
    }

    /// Whether this is the run's own resource of that kind.
    pub fn is(&self, kind: Kind) -> bool {
        self.owned && self.id.kind == kind
    }

    /// What blocks its removal, once it is being deleted.
    pub fn blockers(&self) -> Vec<Blocker> {
        match &self.detail {
            Detail::Namespace { blockers, .. } => blockers.clone(),
            _ => Blocker::finalizers(&self.id, &self.finalizers).collect(),
        }
    }

    /// Whether deleting it destroys data. Deleting a Retain volume's object leaves its disk.
    pub fn holds_data(&self) -> bool {
        matches!(self.kind(), Kind::Bucket | Kind::Snapshot)
            || self.volume().is_some_and(|volume| !volume.retains_data)
    }

    pub fn volume(&self) -> Option<&Volume> {
        if let Detail::Volume(volume) = &self.detail { Some(volume) } else { None }
    }

    /// The name of the volume that a claim is bound to.
    pub fn bound_volume(&self) -> Option<&str> {
        if let Detail::Claim { volume } = &self.detail { volume.as_deref() } else { None }
    }

    /// Whether this is a volume that was claimed from the run's namespace, whoever owns it.
    pub fn is_claimed_volume(&self) -> bool {
        self.volume().is_some_and(|volume| volume.claim.is_some())
    }
}

/// What the rules need to know of some kinds beyond their metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    Namespace {
        blockers: Vec<Blocker>,
        /// The cluster has VolumeSnapshots, and the login may not list them.
        may_hide_snapshots: bool,
    },
    Target {
        kubeconfig_secret: Option<String>,
    },
    Claim {
        volume: Option<String>,
    },
    Node {
        ready: bool,
    },
    Volume(Volume),
    Bucket {
        replication: Option<Replication>,
    },
    Pod {
        node: String,
    },
    /// A pod that represents one in another cluster.
    ProxyPod {
        /// Whether the watchdog has the right to.
        may_delete: bool,
        /// Whether it has not ended and has a controller, which would make another in its place.
        is_replaced: bool,
    },
    /// Admiralty's finalizers on one object. `others` are the rest, which stay.
    Finalizer {
        carrier: Carrier,
        object: String,
        others: Vec<String>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// The name of its claim, when that is in the run's namespace.
    pub claim: Option<String>,
    /// Whether the data outlives the claim: the reclaim policy is Retain.
    pub retains_data: bool,
    /// Who erases its disk after the claim is deleted, under the reclaim policy Delete.
    pub erased_by: Option<String>,
    /// Whether a provisioner made it for that very claim, so that it cannot be shared data.
    pub was_made_for_claim: bool,
    /// What identifies its disk, where another volume could name the same one.
    pub disk: Option<Box<str>>,
    /// Something else that uses or names its disk.
    pub other_user: Option<Box<DiskUser>>,
    /// When it became Released.
    pub released_since: Option<Timestamp>,
    /// As JSON, for the journal. Only a volume that could be deleted carries one.
    pub manifest: Option<String>,
}

impl Volume {
    /// Whether a provisioner made it for the run's own claim, and its policy is Retain.
    pub fn is_provisioned_and_retained(&self) -> bool {
        self.was_made_for_claim && self.retains_data
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DiskUser {
    /// Another volume for the same disk.
    Volume(String),
    /// A claim in another namespace that names the volume.
    Claim { namespace: String, name: String },
    /// Another run that the volume is named for.
    Run(GroupId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replication {
    /// By a rule of the bucket's own.
    Bucket,
    /// By MinIO's site replication, which covers every bucket.
    Site,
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

/// Listed resources, by the run that they belong to or mention.
#[derive(Clone, Debug, Default)]
pub struct Inventory(BTreeMap<GroupId, Vec<Resource>>);

impl FromIterator<Self> for Inventory {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        parts.into_iter().for_each(|part| all.merge(part));
        all
    }
}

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
        // Most runs have a namespace and little else; the default first growth is four.
        self.0.entry(group).or_insert_with(|| Vec::with_capacity(1)).push(resource);
    }

    pub fn merge(&mut self, other: Self) {
        for (group, mut resources) in other.0 {
            let known = self.0.entry(group).or_default();
            known.reserve_exact(resources.len());
            known.append(&mut resources);
        }
    }

    pub fn take(&mut self, group: &GroupId) -> Vec<Resource> {
        self.0.remove(group).unwrap_or_default()
    }

    /// The runs that own something.
    pub fn owners(&self) -> impl Iterator<Item = &GroupId> {
        self.groups().filter(|group| self.of(group).iter().any(|resource| resource.owned))
    }

    pub fn of(&self, group: &GroupId) -> &[Resource] {
        self.0.get(group).map_or(&[], Vec::as_slice)
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupId> {
        self.0.keys()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&GroupId, &mut Resource)> {
        self.0
            .iter_mut()
            .flat_map(|(group, all)| all.iter_mut().map(move |resource| (group, resource)))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&GroupId, &Resource)> {
        self.0.iter().flat_map(|(group, all)| all.iter().map(move |resource| (group, resource)))
    }
}
