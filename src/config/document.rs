//! The settings as they are written: one struct for each section. `defaults.toml` supplies what is
//! not given, so only a setting without a default is an `Option`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;

use super::{Journal, Limits, Log, Schedule, Schema, read};
use crate::model::{Pattern, WholeName};

/// The `Option`s below, to suggest in place of an unknown key.
pub(super) const WITHOUT_DEFAULT: [&str; 10] = [
    "admiralty.unstick_after",
    "http.contact",
    "kubernetes.context",
    "kubernetes.kubeconfig",
    "mongo.database",
    "mongo.url",
    "mongo.url_file",
    "notify.url",
    "notify.url_file",
    "peer.id",
];

/// The same for [`Minio`].
pub(super) const MINIO_WITHOUT_DEFAULT: [&str; 8] = [
    "access_key",
    "access_key_file",
    "account_parents",
    "ca_file",
    "endpoint",
    "region",
    "secret_key",
    "secret_key_file",
];

/// The keys of a section `[retention.rules.NAME]`.
pub(super) const RULE_KEYS: [&str; 6] =
    ["account", "bucket", "creator", "namespace", "volume", "workflow"];

#[derive(Deserialize)]
pub(super) struct Document {
    pub mongo: Mongo,
    #[serde(default)]
    pub peer: Peer,
    pub kubernetes: Kubernetes,
    #[serde(default)]
    pub minio: BTreeMap<String, Minio>,
    pub schedule: Schedules,
    pub bookings: Bookings,
    pub retention: Retention,
    pub volumes: Volumes,
    pub breaker: Breaker,
    pub limits: Limits,
    #[serde(default)]
    pub admiralty: Admiralty,
    pub journal: Journal,
    pub notify: Notify,
    pub http: Http,
    pub log: Log,
    pub naming: Naming,
    pub schema: Schema,
}

#[derive(Deserialize)]
pub(super) struct Mongo {
    #[serde(default, deserialize_with = "read::secret")]
    pub url: Option<SecretString>,
    #[serde(default, deserialize_with = "read::word")]
    pub url_file: Option<String>,
    #[serde(default, deserialize_with = "read::word")]
    pub database: Option<String>,
    #[serde(deserialize_with = "read::concurrency")]
    pub concurrency: usize,
}

#[derive(Default, Deserialize)]
pub(super) struct Peer {
    #[serde(default, deserialize_with = "read::word")]
    pub id: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Kubernetes {
    #[serde(deserialize_with = "read::boolean")]
    pub enabled: bool,
    #[serde(default, deserialize_with = "read::word")]
    pub kubeconfig: Option<String>,
    #[serde(default, deserialize_with = "read::word")]
    pub context: Option<String>,
    #[serde(deserialize_with = "read::concurrency")]
    pub concurrency: usize,
    #[serde(deserialize_with = "read::boolean")]
    pub events: bool,
    #[serde(deserialize_with = "read::duration")]
    pub stuck_after: Duration,
}

#[derive(Deserialize)]
pub(super) struct Minio {
    #[serde(default, deserialize_with = "read::endpoint")]
    pub endpoint: Option<String>,
    #[serde(default, deserialize_with = "read::secret")]
    pub access_key: Option<SecretString>,
    #[serde(default, deserialize_with = "read::word")]
    pub access_key_file: Option<String>,
    #[serde(default, deserialize_with = "read::secret")]
    pub secret_key: Option<SecretString>,
    #[serde(default, deserialize_with = "read::word")]
    pub secret_key_file: Option<String>,
    #[serde(default, deserialize_with = "read::word")]
    pub region: Option<String>,
    #[serde(default, deserialize_with = "read::word")]
    pub ca_file: Option<String>,
    #[serde(default, deserialize_with = "read::words")]
    pub account_parents: Option<Vec<String>>,
    #[serde(deserialize_with = "read::boolean")]
    pub exclusive: bool,
    #[serde(deserialize_with = "read::concurrency")]
    pub concurrency: usize,
}

#[derive(Deserialize)]
pub(super) struct Schedules {
    #[serde(deserialize_with = "read::schedule")]
    pub bookings: Schedule,
    #[serde(deserialize_with = "read::schedule")]
    pub infra: Schedule,
}

#[derive(Deserialize)]
pub(super) struct Bookings {
    #[serde(deserialize_with = "read::duration")]
    pub start_grace: Duration,
    #[serde(deserialize_with = "read::positive_duration")]
    pub stale_after: Duration,
}

#[derive(Deserialize)]
pub(super) struct Retention {
    #[serde(deserialize_with = "read::duration")]
    pub namespace: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub account: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub volume: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub bucket: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub booked: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub in_use: Duration,
    #[serde(deserialize_with = "read::duration_or_never")]
    pub stale: Option<Duration>,
    #[serde(deserialize_with = "read::duration_or_never")]
    pub unclaimed: Option<Duration>,
    pub failed: FailedRetention,
    #[serde(default)]
    pub rules: BTreeMap<String, Rule>,
}

#[derive(Deserialize)]
pub(super) struct Rule {
    #[serde(default, deserialize_with = "read::whole_name")]
    pub creator: Option<WholeName>,
    #[serde(default, deserialize_with = "read::whole_name")]
    pub workflow: Option<WholeName>,
    #[serde(default, deserialize_with = "read::duration")]
    pub namespace: Option<Duration>,
    #[serde(default, deserialize_with = "read::duration")]
    pub account: Option<Duration>,
    #[serde(default, deserialize_with = "read::duration")]
    pub volume: Option<Duration>,
    #[serde(default, deserialize_with = "read::duration")]
    pub bucket: Option<Duration>,
}

#[derive(Deserialize)]
pub(super) struct Volumes {
    #[serde(deserialize_with = "read::boolean")]
    pub erase_retained: bool,
}

#[derive(Deserialize)]
pub(super) struct FailedRetention {
    #[serde(deserialize_with = "read::duration")]
    pub namespace: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub account: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub volume: Duration,
    #[serde(deserialize_with = "read::duration")]
    pub bucket: Duration,
}

#[derive(Deserialize)]
pub(super) struct Breaker {
    #[serde(deserialize_with = "read::count")]
    pub min_groups: usize,
    #[serde(deserialize_with = "read::percent")]
    pub percent: usize,
    #[serde(deserialize_with = "read::duration")]
    pub after: Duration,
}

#[derive(Default, Deserialize)]
pub(super) struct Admiralty {
    #[serde(default, deserialize_with = "read::duration")]
    pub unstick_after: Option<Duration>,
}

#[derive(Deserialize)]
pub(super) struct Notify {
    #[serde(default, deserialize_with = "read::secret")]
    pub url: Option<SecretString>,
    #[serde(default, deserialize_with = "read::word")]
    pub url_file: Option<String>,
    #[serde(deserialize_with = "read::duration")]
    pub ahead: Duration,
}

#[derive(Deserialize)]
pub(super) struct Http {
    #[serde(deserialize_with = "read::listen")]
    pub listen: Option<SocketAddr>,
    #[serde(default, deserialize_with = "read::line")]
    pub contact: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Naming {
    #[serde(deserialize_with = "read::pattern")]
    pub bucket: Pattern,
    #[serde(deserialize_with = "read::pattern")]
    pub volume: Pattern,
}
