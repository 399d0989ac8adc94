//! Observe, plan, apply. The daemon and every command go through [`Engine::scan`].
//!
//! A pass expires bookings (`expire`), lists resources and then reads their records (`sweep`,
//! `evidence`), plans each group (`planning`), and carries the plans out (`teardown`, `step`) under
//! fresh clearances (`desk`), between an entry in the journal and its outcome (`journal`).

mod bucket;
mod claims;
mod desk;
mod evidence;
mod expire;
mod journal;
mod lookup;
mod pass;
mod planning;
mod progress;
mod step;
mod storage;
mod sweep;
mod teardown;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio_util::sync::CancellationToken;

pub use evidence::site;
pub use pass::skew;
pub use progress::Progress;

use self::claims::Claims;
use self::pass::Pass;
use crate::backend::{self, Backend, Connections};
use crate::config::Settings;
use crate::model::journal::Authority;
use crate::model::{GroupId, RecordId};
use crate::plan::{Backoff, Budget};
use crate::report::Report;

/// What outlasts a scan. None of it is needed for correctness, so a restart loses nothing.
pub struct Engine {
    pub settings: Arc<Settings>,
    pub connections: Connections,
    claims: Arc<Claims>,
    /// `None` in a one-shot command, which neither backs off nor warms up.
    daemon: Option<Arc<Mutex<DaemonMemory>>>,
}

#[derive(Default)]
struct DaemonMemory {
    backoff: Backoff,
    mongo_since: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Expiry, then the groups that have a namespace or a bucket or were just expired.
    Bookings,
    /// Every kind of resource, without expiry.
    Infra,
    /// Expiry, then every kind of resource.
    Both,
    /// Both, for one group, listing it even if it is healthy.
    Group(GroupId),
    /// One group's teardown on the operator's word. No record is changed.
    Release(GroupId),
}

/// One scan, which `--wait` may run several times under the same caps.
pub struct Scan {
    pub scope: Scope,
    pub apply: bool,
    pub stop: CancellationToken,
    pub progress: Progress,
    /// Groups that an earlier pass began on, and that may have no namespace or bucket by now.
    followed: BTreeSet<GroupId>,
    teardowns: Mutex<Budget<GroupId>>,
    expiries: Mutex<Budget<RecordId>>,
}

impl Scan {
    /// Keeps these groups in a bookings scan's view until its last pass.
    pub fn follow<'a>(&mut self, groups: impl Iterator<Item = &'a GroupId>) {
        self.followed.extend(groups.cloned());
    }
}

impl Scope {
    fn only(&self) -> Option<&GroupId> {
        match self {
            Self::Group(group) | Self::Release(group) => Some(group),
            Self::Bookings | Self::Infra | Self::Both => None,
        }
    }

    fn authority(&self) -> Authority {
        if matches!(self, Self::Release(_)) { Authority::Operator } else { Authority::Verdict }
    }
}

impl Engine {
    pub fn for_command(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self {
            connections: Connections::new(Arc::clone(&settings)),
            settings,
            claims: Arc::default(),
            daemon: None,
        }
    }

    pub fn for_daemon(settings: Settings) -> Self {
        Self { daemon: Some(Arc::default()), ..Self::for_command(settings) }
    }

    /// An engine with other settings, which shares all that this one remembers or has in flight.
    pub fn with_settings(&self, settings: Settings) -> Self {
        let (claims, daemon) = (Arc::clone(&self.claims), self.daemon.clone());
        Self { claims, daemon, ..Self::for_command(settings) }
    }

    pub fn prepare(
        &self,
        scope: Scope,
        apply: bool,
        stop: CancellationToken,
        progress: Progress,
    ) -> Scan {
        let limits = self.settings.limits;
        // A scan of one group is not competing for the cap with others.
        let teardowns = if scope.only().is_some() { 1 } else { limits.teardowns_per_scan };
        let (teardowns, expiries) =
            (Budget::new(teardowns).into(), Budget::new(limits.expiries_per_scan).into());
        Scan { scope, apply, stop, progress, followed: BTreeSet::new(), teardowns, expiries }
    }

    /// One pass. Failures are in the report.
    pub async fn scan(&self, scan: &Scan) -> Report {
        let report = match Pass::open(self, scan).await {
            Ok(pass) => Box::pin(pass.run()).await,
            Err(error) => Report { applied: scan.apply, errors: vec![error], ..Report::default() },
        };
        self.note_failures(&report.errors).await;
        report
    }

    /// Checks that MongoDB and Kubernetes can be read, at the least cost to them.
    pub async fn ping(&self) -> Vec<backend::Error> {
        let mongo = async {
            self.connections.store().await?.ping().await.map(|()| self.note_mongo_answers())
        };
        let kubernetes = async {
            match self.connections.cluster().await? {
                Some(cluster) => cluster.ping().await,
                None => Ok(()),
            }
        };
        let errors: Vec<_> = <[_; 2]>::from(tokio::join!(mongo, kubernetes))
            .into_iter()
            .filter_map(Result::err)
            .collect();
        self.note_failures(&errors).await;
        errors
    }

    async fn note_failures(&self, errors: &[backend::Error]) {
        for error in errors {
            if let (Backend::MongoDb, Some(memory)) = (&error.backend, &self.daemon) {
                lock(memory).mongo_since = None;
            }
            self.connections.reset(&error.backend).await;
        }
    }

    fn note_mongo_answers(&self) {
        if let Some(memory) = &self.daemon {
            lock(memory).mongo_since.get_or_insert_with(Instant::now);
        }
    }

    /// A scheduler that comes back with MongoDB gets the start grace to launch what it missed.
    fn is_warming_up(&self) -> bool {
        let grace = self.settings.policy.start_grace;
        self.daemon.as_ref().is_some_and(|memory| {
            lock(memory).mongo_since.is_none_or(|since| since.elapsed() < grace)
        })
    }
}

/// A scan that panicked must not take the next ones with it, and nothing here is left half-written.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
