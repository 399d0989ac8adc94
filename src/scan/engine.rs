//! What outlasts a scan: the settings, the clients, and what the process remembers.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use futures::future::join_all;
use jiff::Timestamp;
use tracing::warn;

use super::locks::{GroupLocks, lock};
use crate::backend::minio::Server;
use crate::backend::{Backend, Connections, Error, Fault, Result};
use crate::config::Settings;
use crate::model::{GroupId, Identity, Order, OrderId};
use crate::plan::{Caps, Memory, Orders, Request};

pub struct Engine {
    pub settings: Arc<Settings>,
    pub connections: Connections,
    state: Arc<Remembered>,
}

/// The part that also outlasts a change of settings.
#[derive(Default)]
struct Remembered {
    locks: GroupLocks,
    memory: Mutex<Memory>,
    binding: Mutex<Binding>,
    /// Since when MongoDB has answered without a failure.
    mongo_since: Mutex<Option<Instant>>,
}

/// What a process knows of its site's identity.
#[derive(Default)]
pub(super) struct Binding {
    /// The pair that it last found bound. A journal that is empty is no reason to forget it: the
    /// settings may just have been reloaded with another database's name.
    pub known: Option<Identity>,
    pub is_refused: bool,
}

impl Engine {
    pub fn new(settings: Settings) -> Self {
        let settings = Arc::new(settings);
        Self {
            connections: Connections::new(Arc::clone(&settings)),
            settings,
            state: Arc::default(),
        }
    }

    /// An engine with other settings, which shares all that this one remembers or has in flight.
    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { state: Arc::clone(&self.state), ..Self::new(settings) }
    }

    /// A dry run of everything under the configured caps, for a command to adjust.
    pub fn request(&self) -> Request {
        let Settings { limits, kubernetes, minio, .. } = &*self.settings;
        let places = usize::from(kubernetes.is_some()) + minio.len();
        Request::everything(Caps::new(limits.teardowns_per_scan, limits.expiries_per_scan, places))
    }

    /// The orders in effect, with the keeps of these `groups` only, and MongoDB's time. They include any
    /// pause or keep that this process has seen and that a restore of the database has since lost,
    /// which with `rewrite` is stored again.
    pub async fn orders(&self, groups: &[GroupId], rewrite: bool) -> Result<(Orders, Timestamp)> {
        let store = self.connections.store().await?;
        let asked = self.memory().protective_orders(groups);
        let (read, now) = tokio::try_join!(store.orders(groups, &asked), store.time())?;
        let (orders, lost) = self.memory().reconcile(&asked, read, now);
        if rewrite && self.is_at_home() {
            store.give(&lost, now).await?;
            for order in lost {
                warn!(order = %order.directive, by = order.by, "an order was missing from the journal, and is back");
            }
        }
        Ok((orders, now))
    }

    pub async fn pauses(&self) -> Result<Vec<Order>> {
        let (orders, now) = self.orders(&[], false).await?;
        Ok(orders.pauses(now).cloned().collect())
    }

    /// Checks that MongoDB and Kubernetes can be read, at the least cost to them.
    pub async fn ping(&self) -> Vec<Error> {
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

    /// Checks that each MinIO server answers. The bookings scan cannot know, since it does not wait
    /// for one.
    pub async fn ping_servers(&self) -> Vec<Error> {
        let ping = async |server: Result<Server>| server?.ping().await;
        let pings = join_all(self.connections.servers().await.into_iter().map(ping)).await;
        pings.into_iter().filter_map(Result::err).collect()
    }

    pub(super) fn memory(&self) -> MutexGuard<'_, Memory> {
        lock(&self.state.memory)
    }

    pub(super) fn binding(&self) -> MutexGuard<'_, Binding> {
        lock(&self.state.binding)
    }

    pub(super) fn locks(&self) -> &GroupLocks {
        &self.state.locks
    }

    pub(super) async fn note_failures(&self, errors: &[Error]) {
        for error in errors.iter().filter(|error| error.fault != Fault::Unbound) {
            if error.backend == Backend::MongoDb {
                *lock(&self.state.mongo_since) = None;
            }
            self.connections.reset(&error.backend).await;
        }
    }

    pub(super) fn note_mongo_answers(&self) {
        lock(&self.state.mongo_since).get_or_insert_with(Instant::now);
    }

    /// A scheduler that comes back with MongoDB gets the start grace to launch what it missed.
    pub(super) fn is_warming_up(&self) -> bool {
        lock(&self.state.mongo_since)
            .is_none_or(|since| since.elapsed() < self.settings.policy.start_grace)
    }
}

pub fn new_order_id() -> OrderId {
    OrderId::new(&uuid::Uuid::new_v4().to_string())
}
