//! Where a volume's data is, and how much space things take.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::Kind;
use super::text::{size, total};

/// The storage behind a volume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Disk {
    /// The volume's type, as Kubernetes names it: `csi`, `nfs`, `hostPath`, `local` and so on.
    #[serde(rename = "type")]
    pub kind: String,
    /// The NFS server, the nodes that the volume is bound to, or else the CSI driver.
    pub host: Option<String>,
    /// The path, or the CSI handle.
    pub path: Option<String>,
}

/// Sums of the sizes that are known. A volume's size is its capacity, which may be far from what is
/// used, so it is shown apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Space {
    /// Buckets and volumes together.
    pub bytes: Option<u64>,
    pub volume_capacity_bytes: Option<u64>,
}

impl Disk {
    /// From a PersistentVolume as JSON.
    pub fn of_manifest(manifest: &str) -> Option<Self> {
        let volume: Value = serde_json::from_str(manifest).ok()?;
        let spec = volume["spec"].as_object()?;
        let is_source = |(key, value): &(&String, &Value)| {
            value.is_object() && !["capacity", "claimRef", "nodeAffinity"].contains(&key.as_str())
        };
        let (kind, source) = spec.iter().find(is_source)?;
        let text = |keys: &[&str]| keys.iter().find_map(|it| Some(source[it].as_str()?.to_owned()));
        let terms = items(&volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]);
        let nodes = (terms.flat_map(|term| items(&term["matchExpressions"])))
            .filter(|expression| expression["operator"] == "In")
            .flat_map(|expression| items(&expression["values"]).filter_map(Value::as_str));
        let nodes = Some(Vec::from_iter(nodes).join(", ")).filter(|nodes| !nodes.is_empty());
        Some(Self {
            kind: kind.clone(),
            host: text(&["server", "targetPortal"]).or(nodes).or(text(&["driver"])),
            path: text(&["path", "volumeHandle", "volumeID", "iqn", "image"]),
        })
    }
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

impl fmt::Display for Disk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.path.iter().try_for_each(|path| write!(f, " {path}"))?;
        self.host.iter().try_for_each(|host| write!(f, " on {host}"))
    }
}

impl Space {
    /// The space of one resource.
    pub fn of(kind: Kind, bytes: Option<u64>) -> Self {
        Self { bytes, volume_capacity_bytes: bytes.filter(|_| kind != Kind::Bucket) }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            bytes: total([self.bytes, other.bytes]),
            volume_capacity_bytes: total([self.volume_capacity_bytes, other.volume_capacity_bytes]),
        }
    }

    /// `None` if no size is known.
    pub fn known(self) -> Option<Self> {
        self.bytes.map(|_| self)
    }
}

impl std::iter::Sum for Space {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::and)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [all, capacity] = [self.bytes, self.volume_capacity_bytes].map(|it| it.unwrap_or(0));
        match (all - capacity, capacity) {
            (stored, 0) => f.write_str(&size(stored)),
            (0, capacity) => write!(f, "{} volume capacity", size(capacity)),
            (stored, capacity) => {
                write!(f, "{} + {} volume capacity", size(stored), size(capacity))
            }
        }
    }
}
