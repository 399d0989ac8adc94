//! Watches from outside for the whole soak: which deadlines a dry run shows, and when each resource
//! disappears from its server. A dry run shows the deadlines of `list`, but for each resource.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use aws_sdk_s3::error::ProvideErrorMetadata;
use jiff::Timestamp;
use sandbox::{Outcome, Site, wait};
use serde::Deserialize;

use crate::script::Group;

pub const SAMPLE_EVERY: Duration = Duration::from_secs(3);
/// Each account costs a dry run some tenths of a second, so only a few samples have the accounts.
const SAMPLE_ACCOUNTS_EVERY: Duration = Duration::from_secs(15);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const COLLECTIONS: [(&str, &str); 3] =
    [("namespace", "namespaces"), ("node", "nodes"), ("volume", "persistentvolumes")];

/// A resource's kind and name.
pub type Key = (String, String);

/// A dry run that read everything, on a site that was not paused.
pub struct Sample {
    pub taken: Range<Timestamp>,
    pub has_accounts: bool,
    pub lines: HashMap<Key, Line>,
}

#[derive(Deserialize)]
pub struct Line {
    kind: String,
    name: String,
    pub due_at: Option<Timestamp>,
    pub reason: Option<Reason>,
}

#[derive(Deserialize)]
pub struct Reason {
    pub code: String,
}

/// A resource was deleted between these times. One that is Terminating counts as deleted.
#[derive(Clone, Copy)]
pub struct Presence {
    pub last_seen: Timestamp,
    pub first_missed: Option<Timestamp>,
}

#[derive(Default)]
pub struct Seen {
    pub samples: Vec<Sample>,
    pub resources: HashMap<Key, Presence>,
}

pub struct Witness {
    shared: Arc<Shared>,
    threads: [JoinHandle<()>; 4],
}

struct Shared {
    site: Site,
    is_over: AtomicBool,
    seen: Mutex<Seen>,
    accounts: Mutex<BTreeMap<String, aws_sdk_s3::Client>>,
}

impl Witness {
    pub fn start(site: &Site) -> Self {
        let (is_over, seen, accounts) = Default::default();
        let shared = Arc::new(Shared { site: site.clone(), is_over, seen, accounts });
        let repeat = |interval: Duration, work: fn(&Shared)| {
            let shared = Arc::clone(&shared);
            std::thread::spawn(move || {
                while !shared.is_over.load(Ordering::SeqCst) {
                    let started = Instant::now();
                    work(&shared);
                    std::thread::sleep(interval.saturating_sub(started.elapsed()));
                }
                // Once more, for the last deletions.
                work(&shared);
            })
        };
        let threads = [
            repeat(SAMPLE_EVERY, |shared| shared.sample(false)),
            repeat(SAMPLE_ACCOUNTS_EVERY, |shared| shared.sample(true)),
            repeat(LOOK_EVERY, Shared::look_at_the_cluster),
            repeat(LOOK_EVERY, Shared::look_at_minio),
        ];
        Self { shared, threads }
    }

    /// Listing the accounts is costly, so each is tried with its own key.
    pub fn follow_accounts(&self, groups: &[Group]) {
        let (minio, mut accounts) =
            (&self.shared.site.storage().server, self.shared.accounts.lock().unwrap());
        for (_, key) in groups.iter().flat_map(|it| it.run.made()).filter(|it| it.0 == "account") {
            accounts.entry(key.to_owned()).or_insert_with(|| minio.s3_as(key));
        }
    }

    pub fn finish(self) -> Seen {
        self.shared.is_over.store(true, Ordering::SeqCst);
        self.threads.into_iter().for_each(|thread| thread.join().expect("the witness failed"));
        std::mem::take(&mut self.shared.seen.lock().unwrap())
    }
}

impl Shared {
    fn sample(&self, has_accounts: bool) {
        #[derive(Deserialize)]
        struct Report {
            groups: Vec<Run>,
            pauses: Vec<serde::de::IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct Run {
            resources: Vec<Line>,
        }
        let mut scan = self.site.command("scan --output json");
        scan.env("OC_WATCHDOG_LIMITS__CALL_TIMEOUT", "20s");
        scan.envs((!has_accounts).then_some(("OC_WATCHDOG_MINIO__MAIN__ACCOUNT_PARENTS", "[]")));
        let (began, scan) = (Timestamp::now(), Outcome::of(&mut scan));
        let taken = began..Timestamp::now();
        if scan.code == Some(1) {
            return;
        }
        let scan = scan.exits(0);
        let report: Report = serde_json::from_str(&scan.stdout).expect("a scan prints its report");
        if report.pauses.is_empty() {
            let lines = report.groups.into_iter().flat_map(|run| run.resources);
            let lines = lines.map(|line| ((line.kind.clone(), line.name.clone()), line)).collect();
            self.seen.lock().unwrap().samples.push(Sample { taken, has_accounts, lines });
        }
    }

    fn look_at_the_cluster(&self) {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Object>,
        }
        #[derive(Deserialize)]
        struct Object {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Metadata {
            name: String,
            deletion_timestamp: Option<String>,
        }
        for (kind, collection) in COLLECTIONS {
            self.note(kind, || {
                let reply = self.site.cluster.admin.get(&format!("/api/v1/{collection}"));
                let list: List = serde_json::from_slice(&reply.body).ok()?;
                let objects = list.items.into_iter().map(|object| object.metadata);
                Some(
                    objects
                        .filter(|it| it.deletion_timestamp.is_none())
                        .map(|it| it.name)
                        .collect(),
                )
            });
        }
    }

    fn look_at_minio(&self) {
        self.note("bucket", || {
            let list = wait(self.site.storage().server.s3.list_buckets().send()).ok()?;
            Some(list.buckets?.into_iter().filter_map(|bucket| bucket.name).collect())
        });
        self.note("account", || {
            let (accounts, mut accepted) = (self.accounts.lock().unwrap().clone(), HashSet::new());
            for (key, s3) in accounts {
                match wait(s3.get_bucket_location().bucket("none").send()).err()?.code()? {
                    "InvalidAccessKeyId" => {}
                    "AccessDenied" => drop(accepted.insert(key)),
                    _ => return None,
                }
            }
            Some(accepted)
        });
    }

    /// `list` gives the names of that kind, or `None` if the server did not answer.
    fn note(&self, kind: &str, list: impl FnOnce() -> Option<HashSet<String>>) {
        let asked = Timestamp::now();
        let Some(names) = list() else { return };
        let (answered, resources) = (Timestamp::now(), &mut self.seen.lock().unwrap().resources);
        for (_, presence) in resources.iter_mut().filter(|((its, _), _)| its == kind) {
            presence.first_missed.get_or_insert(answered);
        }
        let present = Presence { last_seen: asked, first_missed: None };
        resources.extend(names.into_iter().map(|name| ((kind.to_owned(), name), present)));
    }
}
