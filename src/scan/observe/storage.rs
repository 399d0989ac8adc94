//! Reads the MinIO servers. One that fails is reported, and holds only its own resources.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use futures::future::join_all;
use jiff::Timestamp;

use super::records;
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
        listed @ Some(Ok(_)) if !matches!(scan.request.groups, Selection::Likely(_)) => {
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

/// The site's groups with their resources on this server, and the groups that only it knows of.
pub async fn storage(scan: &Context<'_>, server: &ServerLink, site: &Snapshot) -> Result<Snapshot> {
    let mut snapshot = Snapshot { healthy: Arc::default(), backlog: None, ..site.clone() };
    let (buckets, accounts) = first_listings(scan, server).await;
    let listed: Vec<_> = [buckets, accounts].into_iter().flatten().flatten().collect();

    let selection = &scan.request.groups;
    let is_new = |group: &&GroupId| {
        site.is_whole_site && !site.groups.contains_key(*group) && !site.healthy.contains(*group)
    };
    let new: BTreeSet<_> =
        listed.iter().flat_map(|all| all.groups()).filter(is_new).cloned().collect();
    let owns = |group: &GroupId| {
        listed.iter().any(|all| all.of(group).iter().any(|resource| resource.owned))
    };
    let census = records::census(scan, new.into_iter().collect(), owns).await?;
    if matches!(selection, Selection::Likely(_)) && scan.cluster.is_some() {
        snapshot.unknown_to_cluster = census.suspects.clone();
    }
    // The cluster's part knows of every group that has a namespace, so these have no pods.
    let no_pods =
        |_: &GroupId| (Vec::new(), Activity { pod: Probe::Nothing, ..Activity::default() });
    snapshot.groups.append(&mut records::observe(scan, census.suspects, no_pods).await?.1);
    snapshot.healthy = Arc::new(census.healthy);

    add(&mut snapshot, server, Kind::Bucket, buckets);
    if server.accounts.initialized() && matches!(buckets, Some(Ok(_))) {
        add_accounts(scan, &mut snapshot, server, server.accounts.get().and_then(Option::as_ref))
            .await;
    }
    Ok(snapshot)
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
    for (group, entries) in &stored.unsettled {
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
