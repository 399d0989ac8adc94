//! Reads OpenCloud's records.

use std::collections::BTreeSet;

use crate::backend::Result;
use crate::backend::mongo::{Extent, Store};
use crate::config::Settings;
use crate::model::{Activity, GroupId, Records, Resource};
use crate::plan::{BacklogPage, Moment, Observed, Site, before};
use crate::scan::context::Context;

/// The runs of this scan's page of the overdue bookings, and if there are more, how many in all. A
/// backlog never hides today's runs: those that have resources are found from them, and the recent
/// bookings get a page of their own.
pub(super) async fn overdue(scan: &Context<'_>) -> Result<(BTreeSet<GroupId>, Option<usize>)> {
    let (store, policy, now) = (&scan.store, &scan.engine.settings.policy, scan.started_at);
    let ago = |period| before(now, period);
    let (cutoff, page) =
        (ago(policy.start_grace), BacklogPage::first(scan.request.caps.expiries_left()));
    let (mut found, mut backlog) = (store.overdue(None, cutoff, page).await?, None);
    if found.bookings == page.size {
        let (total, mut recent) = tokio::try_join!(
            store.count_overdue(cutoff),
            store.overdue(Some(ago(policy.stale_after)), cutoff, page)
        )?;
        found = store.overdue(None, cutoff, page.of_backlog(total, now)).await?;
        found.groups.append(&mut recent.groups);
        backlog = Some(total);
    }
    if let Some(first) = found.groupless.first() {
        let count = found.groupless.len();
        scan.warn(format!(
            "waiting bookings that have no executions_id are never expired: {count}; {first}"
        ));
    }
    Ok((found.groups, backlog))
}

/// Reads the runs' records, and joins them to what was `seen` of each before.
pub(super) async fn observe(
    scan: &Context<'_>,
    groups: &[GroupId],
    mut seen: impl FnMut(&GroupId) -> (Vec<Resource>, Activity),
) -> Result<(Moment, Vec<Observed>)> {
    let (settings, moment) = (&scan.engine.settings, scan.moment().await?);
    if groups.is_empty() {
        return Ok((moment, Vec::new()));
    }
    scan.find_misspelt().await?;
    let mut records = scan.store.records(groups, Extent::Compact).await?;
    let site = match settings.minio.is_empty() {
        true => Site::default(),
        false => site(&scan.store, settings, records.values()).await?,
    };
    let observed = groups.iter().cloned().map(|id| {
        let (records, (resources, activity)) = (records.remove(&id).unwrap_or_default(), seen(&id));
        let hosting = site.hosting(&records);
        Observed { id, records, hosting, activity, resources }
    });
    Ok((moment, observed.collect()))
}

/// Reads what is needed to know which of these runs have their storage here.
pub async fn site<'a>(
    store: &Store,
    settings: &Settings,
    records: impl Iterator<Item = &'a Records>,
) -> Result<Site> {
    let mut site = Site {
        local_peer: settings.peer.clone(),
        storage_types: settings.schema.storage_types.clone(),
        ..Site::default()
    };
    if site.local_peer.is_none() {
        site.local_peer = <[_; 1]>::try_from(store.self_peers().await?).ok().map(|[peer]| peer);
    }
    let bookings = records.flat_map(|records| &records.bookings);
    let untyped = bookings
        .filter(|booking| !site.is_storage(booking))
        .filter_map(|booking| booking.resource_id.clone());
    site.storage_resources = store.storage_among(untyped.collect()).await?;
    Ok(site)
}
