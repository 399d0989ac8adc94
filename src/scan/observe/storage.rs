//! Reads the MinIO servers. One that fails is reported, and holds only its own resources.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::records::{self, Census};
use crate::backend::minio::{Look, Server};
use crate::backend::{Error, Result};
use crate::model::journal::Action;
use crate::model::{Activity, GroupId, Inventory, Kind, Probe, Reach, Writes};
use crate::plan::{Listing, Observed, Part, Selection, Snapshot};
use crate::scan::context::{Context, ServerLink};

/// Runs `work` while every server is being listed, so that their answers are ready when it needs them.
pub async fn while_listing_servers<T>(scan: &Context<'_>, work: impl Future<Output = T>) -> T {
    let list = async {
        join_all(scan.servers.iter().map(|server| first_listings(scan, server))).await;
        std::future::pending().await
    };
    tokio::select! { biased; done = work => done, never = list => never }
}

type Listed<'a> = Option<&'a Result<Inventory>>;

/// The buckets, and the accounts unless they are left until a plan asks for them.
async fn first_listings<'a>(
    scan: &Context<'_>,
    server: &'a ServerLink,
) -> (Listed<'a>, Listed<'a>) {
    match buckets(scan, server).await {
        listed @ Some(Ok(_)) if !scan.request.is_bookings_scan() => {
            (listed, accounts(scan, server).await)
        }
        listed => (listed, None),
    }
}

async fn buckets<'a>(scan: &Context<'_>, server: &'a ServerLink) -> Listed<'a> {
    let list = async { server.client.as_ref().map_err(Error::clone)?.buckets().await };
    server.buckets.get_or_init(|| in_time(scan, list)).await.as_ref()
}

pub(super) async fn accounts<'a>(scan: &Context<'_>, server: &'a ServerLink) -> Listed<'a> {
    let list =
        async { scan.progress.over_accounts(server.client.as_ref().map_err(Error::clone)?).await };
    server.accounts.get_or_init(|| in_time(scan, list)).await.as_ref()
}

async fn in_time(
    scan: &Context<'_>,
    list: impl Future<Output = Result<Inventory>>,
) -> Option<Result<Inventory>> {
    let listed = tokio::time::timeout(scan.request.listing_time, Box::pin(list)).await.ok()?;
    Some(listed.inspect_err(|error| scan.note(error)))
}

/// Adds the groups that only this server knows of, with their records.
pub async fn add_groups_of(
    scan: &Context<'_>,
    server: &ServerLink,
    known: &Census,
    batch: &mut Snapshot,
) -> Result<Census> {
    let (buckets, accounts) = first_listings(scan, server).await;
    let listed: Vec<_> = [buckets, accounts].into_iter().flatten().flatten().collect();
    let is_new =
        |group: &&GroupId| !matches!(scan.request.groups, Selection::Only(_)) && !known.has(group);
    let new: BTreeSet<_> =
        listed.iter().flat_map(|all| all.groups()).filter(is_new).cloned().collect();
    let owns = |group: &GroupId| {
        listed.iter().any(|all| all.of(group).iter().any(|resource| resource.owned))
    };
    let census = records::census(scan, &batch.stored, Vec::from_iter(new), false, owns).await?;
    if !census.suspects.is_empty() {
        records::find_misspelt(scan, &batch.stored, &census.suspects).await?;
        // The cluster's part knows of every group that has a namespace, so these have no pods.
        let no_pods =
            |_: &GroupId| (Vec::new(), Activity { pod: Probe::Nothing, ..Activity::default() });
        batch.groups.append(&mut records::observe(scan, census.suspects.clone(), no_pods).await?.1);
        super::add_keeps(scan, batch, census.suspects.iter().cloned().collect()).await?;
    }
    Ok(census)
}

/// Adds the groups' resources on this server.
pub async fn add_storage(
    scan: &Context<'_>,
    server: &ServerLink,
    batch: &mut Snapshot,
) -> Result<()> {
    let (buckets, _) = first_listings(scan, server).await;
    add(batch, server, Kind::Bucket, buckets);
    if let (Some(accounts), Some(Ok(_))) = (server.accounts.get(), buckets) {
        add_accounts(scan, batch, server, accounts.as_ref()).await;
    }
    // A bookings scan may yet ask for the accounts of any of the groups.
    if !scan.request.is_bookings_scan() {
        let awaited: BTreeSet<_> = batch.stored.awaited().collect();
        let is_here = |seen: &Observed| seen.resources.iter().any(|it| it.kind().is_in_minio());
        batch.groups.retain(|group, seen| is_here(seen) || awaited.contains(group));
    }
    Ok(())
}

/// Looks for an object in each group's buckets, on every server.
pub(super) async fn add_objects(scan: &Context<'_>, groups: &mut BTreeMap<GroupId, Arc<Observed>>) {
    let concurrency = scan.servers.iter().map(|server| server.concurrency).min();
    let look = async |seen: &mut Arc<Observed>| {
        Arc::make_mut(seen).activity.filled_bucket =
            filled_bucket(scan, &scan.servers, &seen.id).await;
    };
    stream::iter(groups.values_mut()).for_each_concurrent(concurrency, look).await;
}

fn add(snapshot: &mut Snapshot, server: &ServerLink, kind: Kind, listed: Listed<'_>) {
    let listing = match listed {
        None => Listing::NotAsked,
        Some(Err(error)) => Listing::Failed(error.to_string()),
        Some(Ok(inventory)) => {
            for (group, resource) in inventory.iter() {
                snapshot
                    .group_mut(group)
                    .into_iter()
                    .for_each(|seen| seen.resources.push(resource.clone()));
            }
            Listing::Listed
        }
    };
    snapshot.coverage.servers.insert((server.name.clone(), kind), listing);
}

/// A bucket's accounts are tried before it, so without their list it has to wait.
pub(super) async fn add_accounts(
    scan: &Context<'_>,
    snapshot: &mut Snapshot,
    server: &ServerLink,
    listed: Listed<'_>,
) {
    add(snapshot, server, Kind::Account, listed);
    let part = Part::Server(server.name.clone());
    let groups: Vec<_> = snapshot.groups.keys().cloned().collect();
    for group in groups.iter().filter(|_| !matches!(listed, Some(Ok(_)))) {
        let Some(seen) = snapshot.group_mut(group) else { continue };
        match listed {
            Some(Err(error)) => (seen.resources.iter_mut())
                .filter(|resource| part.has(&resource.id))
                .for_each(|bucket| bucket.unreadable = Some(error.to_string())),
            _ => seen.resources.retain(|resource| !part.has(&resource.id)),
        }
    }
    match listed {
        None => add(snapshot, server, Kind::Bucket, None),
        Some(Ok(accounts)) => find_strays(scan, snapshot, server, accounts).await,
        Some(Err(_)) => {}
    }
}

/// An account can leave its group's listing without being gone: its policy was edited, or its
/// parent is no longer among those that are listed. So the journal's accounts are asked for by name.
async fn find_strays(
    scan: &Context<'_>,
    snapshot: &mut Snapshot,
    server: &ServerLink,
    accounts: &Inventory,
) {
    let Ok(client) = &server.client else { return };
    let (part, stored) = (Part::Server(server.name.clone()), Arc::clone(&snapshot.stored));
    for (group, entries) in stored.unsettled.iter().filter(|it| snapshot.groups.contains_key(it.0))
    {
        for entry in entries {
            let Action::Delete { resource: account } = &entry.action else { continue };
            let is_listed = accounts.of(group).iter().any(|listed| listed.id == *account);
            if account.kind == Kind::Account && part.has(account) && !is_listed {
                let exists =
                    client.has_account(&account.name).await.inspect_err(|error| scan.note(error));
                snapshot.coverage.strays.extend((exists != Ok(false)).then(|| account.clone()));
            }
        }
    }
}

/// A bucket of the group that holds an object, on any of these servers.
pub async fn filled_bucket(
    scan: &Context<'_>,
    servers: &[ServerLink],
    group: &GroupId,
) -> Probe<String> {
    for server in servers {
        let (client, listed) = match (&server.client, buckets(scan, server).await) {
            (Ok(client), Some(Ok(listed))) => (client, listed),
            (Err(error), _) | (_, Some(Err(error))) => return Probe::Failed(error.to_string()),
            (_, None) => {
                return Probe::Failed(format!("MinIO {} has not answered yet", server.name));
            }
        };
        for bucket in listed.of(group).iter().filter(|bucket| bucket.owned) {
            let filled = client.holds_objects(bucket).await.inspect_err(|error| scan.note(error));
            if filled != Ok(false) {
                return Probe::of(filled.map(|_| Some(bucket.id.name.clone())));
            }
        }
    }
    Probe::Nothing
}

/// When the group's buckets on this server were last written.
pub(super) async fn writes(
    scan: &Context<'_>,
    server: &Server,
    seen: &Observed,
    now: Timestamp,
) -> Probe<Writes> {
    let began = Instant::now();
    let time = scan.looks_end.saturating_duration_since(began).min(scan.request.listing_time);
    let mut writes = server.writes(seen.own(Kind::Bucket), Look::Until(began + time), now).await;
    // One that began late, or in a scan that has to be prompt, may yet get through.
    let had_its_chance = time >= scan.engine.settings.limits.time_for_looks() / 2;
    if let Ok(Writes { reach: reach @ Reach::CutShort, .. }) = &mut writes
        && had_its_chance
    {
        *reach = Reach::TooLarge;
    }
    Probe::of(writes.map(Some))
}
