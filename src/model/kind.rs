//! The kinds of resource, and what identifies one.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, IntoStaticStr};

use super::ServerName;

/// The API group of Admiralty's kinds, and the prefix of its labels and finalizers.
pub const ADMIRALTY_DOMAIN: &str = "multicluster.admiralty.io";

pub fn is_admiraltys(finalizer: &str) -> bool {
    finalizer.split_once('/').is_some_and(|(domain, _)| domain == ADMIRALTY_DOMAIN)
}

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
    /// A VolumeSnapshot.
    Snapshot,
    Binding,
    Finalizer,
    Pod,
    Node,
    Volume,
    Account,
    Bucket,
}

/// Where the resources of a kind are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// Inside the run's namespace, which takes them with it.
    Namespace,
    /// In Kubernetes, outside any namespace.
    Cluster,
    Minio,
}

impl Kind {
    pub fn place(self) -> Place {
        match self {
            Self::Secret | Self::Target | Self::Source | Self::Claim => Place::Namespace,
            Self::Snapshot | Self::Finalizer | Self::Pod => Place::Namespace,
            Self::Namespace | Self::Binding | Self::Node | Self::Volume => Place::Cluster,
            Self::Account | Self::Bucket => Place::Minio,
        }
    }

    pub fn is_data(self) -> bool {
        matches!(self, Self::Snapshot | Self::Volume | Self::Bucket)
    }

    /// Its name in a kubectl command.
    pub fn for_kubectl(self) -> String {
        match self {
            Self::Claim => "pvc".to_owned(),
            Self::Snapshot => "volumesnapshot".to_owned(),
            Self::Volume => "pv".to_owned(),
            Self::Binding => "clusterrolebinding".to_owned(),
            Self::Target | Self::Source => format!("{self}.{ADMIRALTY_DOMAIN}"),
            Self::Secret | Self::Namespace | Self::Pod | Self::Node => self.to_string(),
            // kubectl knows none of these.
            Self::Finalizer | Self::Account | Self::Bucket => self.to_string(),
        }
    }

    pub fn is_in_minio(self) -> bool {
        self.place() == Place::Minio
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

/// The backend that has a resource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Cluster,
    Server(ServerName),
}

impl ResourceId {
    pub fn backend(&self) -> Location {
        match &self.location {
            Some(server) if self.kind.is_in_minio() => Location::Server(ServerName::new(server)),
            _ => Location::Cluster,
        }
    }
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
