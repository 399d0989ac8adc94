//! One pass over the site: the clients it uses, what its stages share, and its deadline.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::storage::Listing;
use super::{Engine, Scan, Scope, lock};
use crate::backend::Result;
use crate::backend::kubernetes::Cluster;
use crate::backend::mongo::Store;
use crate::config::Settings;
use crate::model::text::span;
use crate::model::{GroupId, RecordId, State};
use crate::plan::{Clock, Moment, Reason, elapsed};
use crate::report::Report;

/// After a stop, how long a write in flight may take, and how long the whole pass may. The gap
/// between the two is for the journal, and both fit in the ten seconds that a stop is allowed.
const WRITE_GRACE: Duration = Duration::from_secs(5);
const PASS_GRACE: Duration = Duration::from_secs(7);

const TOLERATED_SKEW: Duration = Duration::from_secs(30);

pub(super) struct Pass<'a> {
    pub engine: &'a Engine,
    pub settings: &'a Settings,
    pub scan: &'a Scan,
    pub store: Store,
    /// `None` when Kubernetes is switched off, which is an empty cluster.
    pub cluster: Option<Cluster>,
    /// Once cancelled, nothing new is started.
    pub stop: CancellationToken,
    /// Before anything was listed.
    pub started_at: Timestamp,
    pub buckets: OnceCell<Vec<Listing>>,
    pub clocks: OnceCell<Mutex<BTreeMap<GroupId, Clock>>>,
    /// The states that a dry run would have written.
    pub assumed: Mutex<BTreeMap<RecordId, State>>,
    /// Groups whose namespace changed under the teardown.
    pub halted: Mutex<BTreeSet<GroupId>>,
    report: Mutex<Report>,
}

impl<'a> Pass<'a> {
    pub async fn open(engine: &'a Engine, scan: &'a Scan) -> Result<Self> {
        let (store, cluster) =
            tokio::try_join!(engine.connections.store(), engine.connections.cluster())?;
        let (theirs, ours) = (store.time().await?, Timestamp::now());
        engine.note_mongo_answers();
        let mut report = Report { applied: scan.apply, ..Report::default() };
        report.warnings.extend(skew(ours, theirs));
        Ok(Self {
            engine,
            scan,
            store,
            cluster,
            settings: &engine.settings,
            stop: scan.stop.child_token(),
            started_at: ours.min(theirs),
            buckets: OnceCell::new(),
            clocks: OnceCell::new(),
            assumed: Mutex::default(),
            halted: Mutex::default(),
            report: report.into(),
        })
    }

    pub async fn run(self) -> Report {
        let limit = self.settings.limits.scan_timeout;
        let deadline = async {
            if tokio::time::timeout(limit, self.stop.cancelled()).await.is_err() {
                self.report().warnings.insert(format!(
                    "the scan was stopped after limits.scan_timeout, {}",
                    span(limit)
                ));
                self.stop.cancel();
            }
            tokio::time::sleep(PASS_GRACE).await;
        };
        tokio::select! {
            result = self.stages() => match result {
                Ok(()) => self.report().complete = !self.stop.is_cancelled(),
                Err(error) => self.report().error(error),
            },
            () = deadline => {}
        }
        std::mem::take(&mut self.report())
    }

    async fn stages(&self) -> Result<()> {
        // Read before anything is listed, so that what a listing lacks went after its entry was made.
        let mut unsettled = self.store.unsettled().await?;
        unsettled.retain(|entry| self.scan.scope.only().is_none_or(|group| *group == entry.group));
        let expired = match self.scan.scope {
            Scope::Bookings | Scope::Both | Scope::Group(_) => self.expire(&unsettled).await?,
            Scope::Infra | Scope::Release(_) => BTreeSet::new(),
        };
        self.sweep(expired, &unsettled).await
    }

    pub fn report(&self) -> MutexGuard<'_, Report> {
        lock(&self.report)
    }

    pub async fn moment(&self) -> Result<Moment> {
        let now = self.store.time().await?.min(Timestamp::now());
        Ok(Moment { now, warming_up: self.engine.is_warming_up() })
    }

    /// Runs a write to its end, unless the pass was stopped before it or long enough ago.
    pub async fn unless_stopped<T>(
        &self,
        write: impl Future<Output = std::result::Result<T, Reason>>,
    ) -> std::result::Result<T, Reason> {
        if self.stop.is_cancelled() {
            return Err(Reason::Interrupted);
        }
        tokio::select! {
            result = write => result,
            () = async { self.stop.cancelled().await; tokio::time::sleep(WRITE_GRACE).await } => {
                Err(Reason::Failed("the scan was stopped before the answer came".to_owned()))
            }
        }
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
            "clock skew: this host is {} {direction} MongoDB; the earlier clock is used",
            span(rounded)
        )
    })
}
