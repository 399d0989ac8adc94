//! What the I/O stages of one scan work with: its clients, its deadline, and its results so far.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use super::engine::Engine;
use super::locks::{ScanLocks, lock};
use super::progress::Progress;
use super::scanned::Scanned;
use crate::backend::kubernetes::{Cluster, Right};
use crate::backend::minio::Server;
use crate::backend::mongo::Store;
use crate::backend::{Error, Result};
use crate::model::text::span;
use crate::model::{Detail, Inventory, Location, Resource, ResourceId, ServerName};
use crate::plan::{Moment, Request, Rules, elapsed};

/// After a stop, how long the whole scan may take. A write in flight gets less, the rest is for
/// the journal, and all of it fits in the ten seconds that a stop is allowed.
const SCAN_GRACE: Duration = Duration::from_secs(7);
pub(super) const WRITE_GRACE: Duration = Duration::from_secs(5);

const TOLERATED_SKEW: Duration = Duration::from_secs(30);

pub(super) struct Context<'a> {
    pub engine: &'a Engine,
    pub request: &'a Request,
    pub progress: &'a Progress,
    pub locks: ScanLocks<'a>,
    pub store: Store,
    /// `None` when Kubernetes is switched off, which is an empty cluster.
    pub cluster: Option<Cluster>,
    pub servers: Vec<ServerLink>,
    /// Once cancelled, nothing new is started.
    pub stop: CancellationToken,
    /// Before anything was listed, by MongoDB's clock.
    pub started_at: Timestamp,
    pub began: Instant,
    /// Looks into buckets may take the first half of a scan, which leaves the rest to the deletes.
    pub looks_end: Instant,
    has_found_misspelt: OnceCell<()>,
    may_read_secrets: OnceCell<bool>,
    so_far: Mutex<Scanned>,
}

/// One MinIO server, with the listings that are made of it once in a scan. A listing is `None` when
/// it took longer than the request allows.
pub(super) struct ServerLink {
    pub name: ServerName,
    pub client: Result<Server>,
    pub concurrency: usize,
    /// Limits the reads of its buckets to `concurrency` at once.
    pub turns: Semaphore,
    pub buckets: OnceCell<Option<Result<Inventory>>>,
    pub accounts: OnceCell<Option<Result<Inventory>>>,
    /// By the bucket's name.
    pub sizes: OnceCell<BTreeMap<String, u64>>,
}

/// Why a scan ends early.
pub(super) enum Halt {
    Failed(Error),
    Stopped,
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl ServerLink {
    pub fn location(&self) -> Location {
        Location::Server(self.name.clone())
    }
}

impl<'a> Context<'a> {
    pub async fn open(
        engine: &'a Engine,
        request: &'a Request,
        stop: &CancellationToken,
        progress: &'a Progress,
    ) -> Result<Self> {
        let connections = &engine.connections;
        let (store, cluster) = tokio::try_join!(connections.store(), connections.cluster())?;
        let (theirs, ours) = (store.time().await?, Timestamp::now());
        engine.note_mongo_answers();
        let servers =
            engine.settings.minio.iter().zip(connections.servers().await).map(|(minio, client)| {
                ServerLink {
                    name: minio.name.clone(),
                    client,
                    concurrency: minio.concurrency,
                    turns: Semaphore::new(minio.concurrency.min(Semaphore::MAX_PERMITS)),
                    buckets: OnceCell::new(),
                    accounts: OnceCell::new(),
                    sizes: OnceCell::new(),
                }
            });
        let mut so_far = Scanned::new(request);
        so_far.report.started_at = theirs;
        so_far.report.warnings.extend(skew(ours, theirs));
        Ok(Self {
            engine,
            request,
            progress,
            locks: engine.locks().for_new_scan(),
            store,
            cluster,
            servers: servers.collect(),
            stop: stop.child_token(),
            started_at: theirs,
            began: Instant::now(),
            looks_end: Instant::now() + engine.settings.limits.time_for_looks(),
            has_found_misspelt: OnceCell::new(),
            may_read_secrets: OnceCell::new(),
            so_far: so_far.into(),
        })
    }

    /// A Target's kubeconfig Secret, if its marker protects the namespace. The right to read
    /// Secrets is optional, and the read is skipped only if that right is clearly denied.
    pub async fn marked_secret(&self, target: &Resource) -> Option<Resource> {
        let has_secret = target.detail != Detail::Target { kubeconfig_secret: None };
        let cluster = self.cluster.as_ref().filter(|_| has_secret)?;
        let review = async || {
            !cluster.denied(&Right::to_read_secrets()).await.is_ok_and(|denied| !denied.is_empty())
        };
        match self.may_read_secrets.get_or_init(review).await {
            true => cluster.marked_secret(target).await,
            false => None,
        }
    }

    /// Runs the scan's `work`, and returns its results however it ends.
    pub async fn within_deadline(
        &self,
        work: impl Future<Output = std::result::Result<(), Halt>>,
    ) -> Scanned {
        let limit = self.engine.settings.limits.scan_timeout;
        let deadline = async {
            if tokio::time::timeout(limit, self.stop.cancelled()).await.is_err() {
                self.warn(format!(
                    "the scan was stopped after limits.scan_timeout, {}",
                    span(limit)
                ));
                self.stop.cancel();
            }
            tokio::time::sleep(SCAN_GRACE).await;
        };
        let ended = tokio::select! {
            ended = work => ended,
            () = deadline => Err(Halt::Stopped),
        };
        if let Err(Halt::Failed(error)) = &ended {
            self.note(error);
        }
        let mut scanned = std::mem::replace(&mut *self.so_far(), Scanned::new(self.request));
        scanned.is_complete = ended.is_ok() && !self.stop.is_cancelled();
        scanned
    }

    pub fn so_far(&self) -> MutexGuard<'_, Scanned> {
        lock(&self.so_far)
    }

    pub async fn unless_stopped<T>(
        &self,
        read: impl Future<Output = Result<T>>,
    ) -> std::result::Result<T, Halt> {
        Ok(self.stop.run_until_cancelled(Box::pin(read)).await.ok_or(Halt::Stopped)??)
    }

    pub fn rules(&self) -> Rules<'a> {
        Rules { request: self.request, policy: &self.engine.settings.policy }
    }

    /// The result of `read`, or `None` once the stage that `began` then has used its time for MinIO.
    pub async fn in_minio_time<T>(
        &self,
        began: Instant,
        read: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::time::timeout(self.request.minio_time.saturating_sub(began.elapsed()), read)
            .await
            .ok()
    }

    pub fn minio_concurrency(&self) -> usize {
        self.servers.iter().map(|server| server.concurrency).fold(0, usize::saturating_add).max(1)
    }

    pub async fn moment(&self) -> Result<Moment> {
        let now = self.store.time().await?;
        Ok(Moment {
            now,
            host_now: Timestamp::now(),
            warming_up: self.request.warms_up && self.engine.is_warming_up(),
        })
    }

    /// Searches for records that misspell their run, unless this scan already has.
    pub async fn find_misspelt(&self) -> Result<()> {
        self.has_found_misspelt.get_or_try_init(|| self.store.find_misspelt()).await.copied()
    }

    /// The connected server that has the bucket or the account.
    pub fn server_of(&self, resource: &ResourceId) -> Option<(&ServerLink, &Server)> {
        let is_there =
            |link: &&ServerLink| resource.location.as_deref() == Some(link.name.as_str());
        let link = self.servers.iter().find(is_there).filter(|_| resource.kind.is_in_minio())?;
        Some((link, link.client.as_ref().ok()?))
    }

    /// Reports an error after which the scan can continue.
    pub fn note(&self, error: &Error) {
        self.so_far().fail(error);
    }

    pub fn warn(&self, warning: String) {
        self.so_far().report.warnings.insert(warning);
    }
}

/// A warning when the two clocks disagree. It is rounded so that it reads the same in every scan.
pub fn skew(ours: Timestamp, theirs: Timestamp) -> Option<String> {
    let (gap, direction) = if ours > theirs {
        (elapsed(theirs, ours), "ahead of")
    } else {
        (elapsed(ours, theirs), "behind")
    };
    let rounded = Duration::from_secs(gap.as_secs().saturating_add(5) / 10 * 10);
    (gap > TOLERATED_SKEW).then(|| {
        format!(
            "clock skew: this host is {} {direction} MongoDB; deadlines and orders use MongoDB's clock, and expiry uses the earlier of the two",
            span(rounded)
        )
    })
}
