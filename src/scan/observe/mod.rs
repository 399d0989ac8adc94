//! Reads the site into a [`Snapshot`], as cheaply as the rules allow.
//!
//! Names come first, then a summary of the records, which shows most groups to be healthy. Only the
//! others have their resources and records read in full. Records are always read after resources,
//! so that they are the newer evidence: a run writes its records before it gets resources.

mod answers;
mod cluster;
mod records;
mod storage;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use records::site;

pub(super) use self::answers::answer;
pub(super) use self::cluster::ClusterNames;
use self::records::Census;
pub(super) use self::storage::{filled_bucket, storage, while_listing_servers};
use super::context::Context;
use crate::backend::Result;
use crate::model::{GroupId, Names};
use crate::plan::{Coverage, Plan, Selection, Snapshot, Stored};

pub(super) async fn stored(scan: &Context<'_>) -> Result<Stored> {
    let (store, request) = (&scan.store, scan.request);
    let ((), orders, mut unsettled, clocks) = tokio::try_join!(
        store.require_collections(),
        scan.engine.orders(request.apply),
        store.unsettled(),
        store.clocks()
    )?;
    unsettled.retain(|group, _| request.groups.allows(group));
    Ok(Stored { orders, unsettled, clocks })
}

/// The site without MinIO: every group that the request is about, or just those that were `put_off`.
pub(super) async fn snapshot(
    scan: &Context<'_>,
    stored: &Arc<Stored>,
    cluster: &mut ClusterNames,
    put_off: Option<BTreeSet<GroupId>>,
) -> Result<Snapshot> {
    let selection = &scan.request.groups;
    cluster.list(scan, !matches!(selection, Selection::Likely(_))).await;
    let is_whole_site = put_off.is_none() && !matches!(selection, Selection::Only(_));
    let Choice { healthy, mut suspects, mut overrunning, unread_bookings } = match is_whole_site {
        true => choose(scan, stored, &cluster.names).await?,
        false => Choice {
            suspects: put_off.unwrap_or_else(|| selection.named().cloned().collect()),
            ..Choice::default()
        },
    };
    let mut found = cluster.details(scan, &suspects).await;
    suspects.append(&mut overrunning);
    let (moment, groups) = records::observe(scan, suspects, |group| found.take(group)).await?;
    Ok(Snapshot {
        moment,
        stored: Arc::clone(stored),
        is_whole_site,
        healthy: Arc::new(healthy),
        groups,
        coverage: Coverage { cluster: found.listing, ..Coverage::default() },
        unknown_to_cluster: BTreeSet::new(),
        unread_bookings,
        answered: BTreeSet::new(),
    })
}

/// Which groups are worth reading.
#[derive(Default)]
struct Choice {
    healthy: BTreeSet<GroupId>,
    suspects: BTreeSet<GroupId>,
    /// Healthy, with an overdue booking that waits behind a running record whatever else exists.
    overrunning: BTreeSet<GroupId>,
    unread_bookings: usize,
}

async fn choose(scan: &Context<'_>, stored: &Stored, names: &Names) -> Result<Choice> {
    // A server that has not answered yet is taken to hold what it last held.
    let bucket_owners: BTreeSet<_> = scan.engine.memory().bucket_owners().cloned().collect();
    let may_own = |group: &GroupId| names.may_own_something(group) || bucket_owners.contains(group);
    let only_in_storage = bucket_owners.iter().filter(|group| names.of(group).is_empty());
    let groups = names.groups().chain(only_in_storage).cloned().collect();
    let (Census { healthy, running, mut suspects }, (overdue, unread_bookings)) = tokio::try_join!(
        records::census(scan, groups, &may_own),
        records::overdue(scan, &may_own)
    )?;

    let (overrunning, doubtful): (_, BTreeSet<_>) =
        overdue.into_iter().partition(|group| running.contains(group));
    suspects.extend(doubtful);
    suspects.extend(stored.awaited().chain(scan.request.groups.named()).cloned());
    Ok(Choice { healthy, suspects, overrunning, unread_bookings })
}

/// Brings the snapshot's records up to date with the closing of bookings.
pub(super) async fn after_expiry(
    scan: &Context<'_>,
    snapshot: &mut Snapshot,
    expiry: &Plan,
) -> Result<()> {
    if !scan.request.apply {
        snapshot.assume_expiries(expiry);
        return Ok(());
    }
    let tried =
        expiry.groups.iter().filter(|group| group.has_writes()).map(|group| group.id().clone());
    let unchanged = |group: &GroupId| {
        let seen = snapshot.groups.get(group);
        seen.map(|seen| (seen.resources.clone(), seen.case.activity.clone())).unwrap_or_default()
    };
    let (_, mut groups) = records::observe(scan, tried.collect(), unchanged).await?;
    snapshot.groups.append(&mut groups);
    Ok(())
}
