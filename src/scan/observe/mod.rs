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
use std::time::Duration;

pub use records::site;

pub(super) use self::answers::answer;
pub(super) use self::cluster::names;
use self::records::Census;
pub(super) use self::storage::{filled_bucket, storage, while_listing_servers};
use super::context::Context;
use super::identity::Standing;
use crate::backend::{Error, Result};
use crate::model::journal::Action;
use crate::model::{GroupId, Names, RecordId};
use crate::plan::{Plan, Selection, Snapshot, Stored, elapsed};

/// Long enough for an infra scan to have run since.
const NEW_RELEASE: Duration = Duration::from_hours(1);

/// Fails an applying scan of another site. Returns the error if the cluster could not be asked.
pub(super) async fn identity(scan: &Context<'_>) -> Result<Option<Error>> {
    match scan.engine.identify(scan.request.apply).await? {
        Standing::Refused(error) if scan.request.apply => return Err(error),
        Standing::Refused(error) => scan.warn(error.to_string()),
        Standing::ClusterUnread(error) => {
            scan.note(&error);
            return Ok(Some(error));
        }
        Standing::Bound(_) | Standing::New(_) => {}
    }
    Ok(None)
}

pub(super) async fn stored(scan: &Context<'_>) -> Result<Stored> {
    let (store, request) = (&scan.store, scan.request);
    // Before the read, which a later time of our own could overtake.
    let attended_at = scan.engine.memory().attended_at;
    let ((), (orders, _), mut unsettled, (clocks, attendance)) = tokio::try_join!(
        store.require_collections(),
        scan.engine.orders(request.apply),
        store.unsettled(),
        store.clocks()
    )?;
    orders.unreadable().filter_map(|order| order.why.clone()).for_each(|why| scan.warn(why));
    // A release would seem to have lapsed if it saw a misspelt record that this process has not.
    let is_new = |given| elapsed(given, scan.started_at) < NEW_RELEASE;
    if orders.last_release().is_some_and(|given| is_new(given) || !store.has_sought_misspelt()) {
        scan.find_misspelt().await?;
    }
    unsettled.retain(|group, _| request.groups.allows(group));
    let expiring = unsettled.values().flatten().filter_map(|entry| match &entry.action {
        Action::Expire { booking, .. } => Some(RecordId::text(booking)),
        Action::Delete { .. } => None,
    });
    let awaited_bookings = store.booking_states(expiring.collect()).await?;
    let mut stored = Stored { orders, unsettled, awaited_bookings, clocks, new_attendance: None };
    stored.attend(attendance, attended_at, request.unattended, scan.started_at);
    if request.unattended && request.apply && stored.new_attendance.is_none() {
        let known = &mut scan.engine.memory().attended_at;
        *known = known.or(attendance.map(|attendance| attendance.last_at));
    }
    Ok(stored)
}

/// The site without MinIO: every group that the request is about, or just those that were `put_off`.
pub(super) async fn snapshot(
    scan: &Context<'_>,
    stored: &Arc<Stored>,
    names: &Result<Names>,
    put_off: Option<BTreeSet<GroupId>>,
) -> Result<Snapshot> {
    let selection = &scan.request.groups;
    let is_whole_site = put_off.is_none() && !matches!(selection, Selection::Only(_));
    let (mut census, backlog) = match is_whole_site {
        true => whole_site(scan, names.as_ref().ok()).await?,
        false => Default::default(),
    };
    match put_off {
        Some(groups) => census.suspects = groups,
        None => census.suspects.extend(
            stored.awaited().chain(scan.request.named()).filter(|id| selection.allows(id)).cloned(),
        ),
    }

    let mut details = cluster::details(scan, names, &census.suspects).await;
    census.suspects.append(&mut census.overrunning);
    let (moment, groups) =
        records::observe(scan, census.suspects, |group| details.take(group)).await?;
    Ok(Snapshot {
        moment,
        stored: Arc::clone(stored),
        is_whole_site,
        healthy: Arc::new(census.healthy),
        groups,
        coverage: details.coverage,
        unknown_to_cluster: BTreeSet::new(),
        backlog,
        answered: BTreeSet::new(),
    })
}

/// Every group that has resources or is in the page of overdue bookings, and the size of any backlog.
async fn whole_site(scan: &Context<'_>, names: Option<&Names>) -> Result<(Census, Option<usize>)> {
    let no_names = Names::default();
    let names = names.unwrap_or(&no_names);
    let may_own = |group: &GroupId| names.may_own_something(group);
    let groups = names.groups().cloned().collect();
    let (mut census, (overdue, backlog)) =
        tokio::try_join!(records::census(scan, groups, may_own), records::overdue(scan))?;
    census.suspects.extend(overdue.into_iter().filter(|group| !census.healthy.contains(group)));
    Ok((census, backlog))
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
        seen.map(|seen| (seen.resources.clone(), seen.activity.clone())).unwrap_or_default()
    };
    let (_, mut groups) = records::observe(scan, tried.collect(), unchanged).await?;
    snapshot.groups.append(&mut groups);
    Ok(())
}
