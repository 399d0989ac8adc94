//! A scan's reads. `select` finds the runs, `whole` reads each of them, and `storage` has the costly
//! look into the buckets of those that have something due.
//!
//! Records are always read after resources, so that they are the newer evidence: a run writes its
//! records before it gets resources.

mod cluster;
mod records;
mod select;
mod storage;
mod whole;

pub use records::site;

pub(super) use self::cluster::finalizer_holders;
pub(super) use self::select::{Survey, while_listing_servers};
pub(super) use self::storage::{add_needed_objects, filled_bucket, look_into_buckets, writes};
pub(super) use self::whole::{Listings, note_returned};
use super::context::Context;
use super::identity::IdentityCheck;
use crate::backend::mongo::LocationKeys;
use crate::backend::{Error, Result};
use crate::model::journal::Action;
use crate::model::{GroupId, RecordId};
use crate::plan::{Orders, Stored};

/// Fails an applying scan of another site. Also returns the error if the cluster could not be asked.
pub(super) async fn identity(scan: &Context<'_>) -> Result<(LocationKeys, Option<Error>)> {
    let (mut cluster, mut unread) = (None, None);
    match scan.engine.identify(scan.request.apply).await? {
        IdentityCheck::Refused(error) if scan.request.apply => return Err(error),
        IdentityCheck::Refused(error) => scan.warn(error.to_string()),
        IdentityCheck::ClusterUnread(error) => unread = Some(error),
        IdentityCheck::Bound(here) | IdentityCheck::New(here) => cluster = here.cluster,
    }
    Ok((LocationKeys::new(cluster.as_deref(), scan.servers.iter().map(|it| &it.name)), unread))
}

/// The orders have no keeps yet, since those are read only for the runs that are selected.
pub(super) async fn stored(scan: &Context<'_>, keys: &LocationKeys) -> Result<Stored> {
    let (store, now) = (&scan.store, scan.started_at);
    // Before the read, which a later heartbeat of our own could overtake.
    let known = scan.engine.memory().heartbeats.clone();
    let kept = Vec::from_iter(scan.engine.memory().kept().cloned());
    let ((), unsettled, timers, orders) = tokio::try_join!(
        store.require_collections(),
        store.unsettled(),
        store.timers(keys, now),
        orders(scan, &kept)
    )?;
    let expiring = unsettled.values().flatten().filter_map(|entry| match &entry.action {
        Action::Expire { booking, .. } => Some(RecordId::text(booking)),
        Action::Delete { .. } => None,
    });
    let awaited_bookings = store.booking_states(expiring.collect()).await?;
    let mut stored = Stored { orders, unsettled, awaited_bookings, ..timers };
    stored.check_heartbeats(keys.locations(), &known, scan.rules().policy, now);
    Ok(stored)
}

async fn orders(scan: &Context<'_>, groups: &[GroupId]) -> Result<Orders> {
    let (orders, _) = scan.engine.orders(groups, scan.request.apply).await?;
    orders.unreadable().filter_map(|order| order.why.clone()).for_each(|why| scan.warn(why));
    Ok(orders)
}
