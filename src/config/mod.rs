//! Merges the defaults, oc-datacenter's file, our own file and the environment, in this order, into
//! validated settings.
//!
//! An unknown key is refused, because a mistyped retention period would destroy data.

mod check;
pub mod datacenter;
mod document;
mod forms;
mod layers;
mod listing;
mod load;
mod reporting;
mod schema;
mod sources;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

pub use forms::schedule::Schedule;
pub use forms::secret::Secret;
pub use forms::value::{duration, size};
pub use listing::{Listing, Row, list, load_and_list};
pub use load::load;
pub use reporting::Reporting;
pub use schema::Schema;
pub use sources::{Sources, read_text, read_text_within};

use self::forms::{read, value};
use crate::model::{Naming, PeerId, ServerName};
use crate::plan::Policy;

/// Everything that is wrong with the settings, one problem a line. It never quotes a secret.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Error(pub Vec<String>);

impl From<String> for Error {
    fn from(problem: String) -> Self {
        Self(vec![problem])
    }
}

#[derive(Debug)]
pub struct Settings {
    pub mongo: Mongo,
    pub peer: Option<PeerId>,
    /// `None` on a storage-only peer.
    pub kubernetes: Option<Kubernetes>,
    pub minio: Vec<Minio>,
    pub schema: Schema,
    pub naming: Naming,
    pub policy: Policy,
    pub bookings_schedule: Schedule,
    pub infra_schedule: Schedule,
    pub limits: Limits,
    pub journal: Journal,
    pub notify: Option<Notify>,
    pub listen: Option<SocketAddr>,
    /// Whom a run's owner can ask, for the page.
    pub contact: Option<String>,
    pub log: Log,
}

#[derive(Debug)]
pub struct Mongo {
    pub url: Secret,
    pub database: String,
    pub concurrency: usize,
}

#[derive(Debug)]
pub struct Kubernetes {
    pub access: ClusterAccess,
    /// The kubeconfig's context to use, in place of its current one.
    pub context: Option<String>,
    pub concurrency: usize,
    pub events: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ClusterAccess {
    /// `KUBECONFIG`, `~/.kube/config`, or the pod's service account.
    Discover,
    Kubeconfig(PathBuf),
    Datacenter(PathBuf),
}

#[derive(Debug)]
pub struct Minio {
    pub name: ServerName,
    /// Scheme, host and port, without a trailing slash.
    pub endpoint: String,
    /// `None` when it is not given.
    pub region: Option<String>,
    pub access_key: Secret,
    pub secret_key: Secret,
    pub ca_file: Option<PathBuf>,
    /// `None` means the access key itself.
    pub account_parents: Option<Vec<String>>,
    pub concurrency: usize,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Limits {
    #[serde(deserialize_with = "read::count")]
    pub teardowns_per_scan: usize,
    #[serde(deserialize_with = "read::count")]
    pub expiries_per_scan: usize,
    #[serde(deserialize_with = "read::positive_duration")]
    pub call_timeout: Duration,
    #[serde(deserialize_with = "read::positive_duration")]
    pub scan_timeout: Duration,
}

impl Limits {
    /// The limit on how much of a scan is spent listing buckets.
    pub fn time_for_looks(&self) -> Duration {
        (self.scan_timeout / 2).min(Duration::from_hours(24))
    }
}

#[derive(Debug, Deserialize)]
pub struct Journal {
    #[serde(deserialize_with = "read::positive_duration")]
    pub expire_after: Duration,
    #[serde(deserialize_with = "read::word")]
    pub instance: String,
}

#[derive(Debug)]
pub struct Notify {
    pub url: Secret,
    /// How long before a deadline the notification is sent. A digest is sent every half of this.
    pub ahead: Duration,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Log {
    #[serde(deserialize_with = "read::log_format")]
    pub format: LogFormat,
    #[serde(deserialize_with = "read::log_level")]
    pub level: tracing::Level,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum LogFormat {
    Auto,
    Text,
    Json,
    Journald,
}

#[cfg(test)]
mod tests;
