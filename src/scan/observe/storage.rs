//! Reads the MinIO servers. One that fails is reported, and delays only the runs that have storage here.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use jiff::Timestamp;

use crate::backend::minio::Look;
use crate::backend::{Error, Fault, Result};
use crate::model::journal::Action;
use crate::model::{GroupId, Inventory, Kind, Probe, Reach, Resource, ResourceId, Writes};
use crate::plan::{BucketLook, Completeness, Moment, Observed, Stored};
use crate::scan::context::{Context, ServerLink};

/// `None` if it took longer than the request allows.
type Listed<'a> = Option<&'a Result<Inventory>>;

const NOT_IN_TIME: Probe<Writes> =
    Probe::Found(Writes { latest: None, ahead: None, reach: Reach::CutShort });

pub(super) async fn buckets<'a>(scan: &Context<'_>, server: &'a ServerLink) -> Listed<'a> {
    let list = async {
        let client = server.client.as_ref().map_err(Error::clone)?;
        match tokio::join!(
            client.buckets(),
            scan.engine.identify_server(client, scan.request.apply)
        ) {
            (Ok(buckets), Err(error)) if error.fault == Fault::Unbound && !scan.request.apply => {
                scan.warn(error.to_string());
                Ok(buckets)
            }
            (buckets, identified) => buckets.and_then(|buckets| identified.map(|_| buckets)),
        }
    };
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
    let listed = scan.in_minio_time(Instant::now(), Box::pin(list)).await?;
    Some(listed.inspect_err(|error| scan.note(error)))
}

/// Makes the listings that the selected `groups` need of the server. Also returns the accounts that
/// the journal waits for and that still exist, although the listing no longer gives them to their
/// run: a policy was edited, or a parent is no longer in the settings.
pub(super) async fn list(
    scan: &Context<'_>,
    server: &ServerLink,
    stored: &Stored,
    groups: &BTreeSet<GroupId>,
) -> (Completeness, Vec<ResourceId>) {
    let (Some(Ok(buckets)), Ok(client)) = (buckets(scan, server).await, &server.client) else {
        return (Completeness::Incomplete, Vec::new());
    };
    // No rule needs a size, so a server that will not give them leaves them unknown.
    if buckets.groups().any(|group| groups.contains(group)) {
        let sizes = scan.in_minio_time(Instant::now(), client.bucket_sizes()).await;
        let _ = server.sizes.set(sizes.and_then(Result::ok).unwrap_or_default());
    }
    if groups.is_empty() && !server.accounts.initialized() {
        return (Completeness::Complete, Vec::new());
    }
    let Some(Ok(accounts)) = accounts(scan, server).await else {
        return (Completeness::Incomplete, Vec::new());
    };
    let mut strays = Vec::new();
    for (group, entries) in stored.unsettled.iter().filter(|(group, _)| groups.contains(*group)) {
        for entry in entries {
            let Action::Delete { resource: account } = &entry.action else { continue };
            let is_listed = accounts.of(group).iter().any(|listed| listed.id == *account);
            if account.kind == Kind::Account && account.backend() == server.location() && !is_listed
            {
                let exists =
                    client.has_account(&account.name).await.inspect_err(|error| scan.note(error));
                strays.extend((exists != Ok(false)).then(|| account.clone()));
            }
        }
    }
    (Completeness::Complete, strays)
}

/// Adds the run's buckets and accounts. A server that was not listed may have one of its buckets, so
/// the run's writes are then not known.
pub(super) async fn add_listed(scan: &Context<'_>, seen: &mut Observed) {
    for server in &scan.servers {
        let accounts = server.accounts.get().and_then(Option::as_ref);
        match (buckets(scan, server).await, accounts) {
            (Some(Err(error)), _) => seen.activity.writes = Probe::Failed(error.to_string()),
            (None, _) | (_, None) => {
                seen.activity.writes = seen.activity.writes.clone().or(NOT_IN_TIME)
            }
            (Some(Ok(buckets)), Some(accounts)) => {
                seen.resources.extend(buckets.of(&seen.id).iter().map(|bucket| Resource {
                    bytes: server.sizes.get().and_then(|sizes| sizes.get(&bucket.id.name).copied()),
                    // A bucket's accounts are revoked before it, so without their list it has to wait.
                    unreadable: accounts.as_ref().err().map(ToString::to_string),
                    ..bucket.clone()
                }));
                seen.resources.extend(accounts.iter().flat_map(|all| all.of(&seen.id)).cloned());
            }
        }
    }
}

/// Adds the markers and the replication of the run's buckets, as they were at most `oldest` ago.
pub(super) async fn add_tags(scan: &Context<'_>, seen: &mut Observed, oldest: Duration) {
    for bucket in seen.resources.iter_mut().filter(|it| it.is(Kind::Bucket)) {
        let Some((link, server)) = scan.server_of(&bucket.id) else { continue };
        let _turn = link.turns.acquire().await;
        match Box::pin(server.bucket_lately(bucket, oldest)).await {
            Ok(read) => *bucket = read,
            Err(error) => bucket.unreadable = Some(error.to_string()),
        }
    }
}

/// Adds whether the run's buckets contain anything. Where no rule needs to know, that is only for a
/// person, and a failure does not fail the scan.
pub(super) async fn add_objects(scan: &Context<'_>, seen: &mut Observed, moment: Moment) {
    let is_needed = seen.needs_objects(scan.rules().policy, moment);
    let found = Box::pin(filled_bucket(scan, &seen.id)).await;
    if let (Some(Err(error)), true) = (&found, is_needed) {
        scan.note(error);
    }
    seen.activity.filled_bucket =
        found.map_or(Probe::Failed("MinIO has not answered yet".to_owned()), Probe::of);
}

pub async fn add_needed_objects(
    scan: &Context<'_>,
    groups: &mut [Observed],
    moment: Moment,
) -> Result<()> {
    let needing = groups.iter_mut().filter(|seen| seen.needs_objects(scan.rules().policy, moment));
    stream::iter(needing)
        .for_each_concurrent(scan.minio_concurrency(), |it| add_objects(scan, it, moment))
        .await;
    Ok(())
}

/// A bucket of the run that contains an object. `None` if a server was not listed in time.
pub async fn filled_bucket(scan: &Context<'_>, group: &GroupId) -> Option<Result<Option<String>>> {
    for server in &scan.servers {
        let (client, listed) = match (&server.client, buckets(scan, server).await?) {
            (Ok(client), Ok(listed)) => (client, listed),
            (Err(error), _) | (_, Err(error)) => return Some(Err(error.clone())),
        };
        for bucket in listed.of(group).iter().filter(|bucket| bucket.owned) {
            let _turn = server.turns.acquire().await;
            let filled = client.holds_objects(bucket).await;
            if filled != Ok(false) {
                return Some(filled.map(|_| Some(bucket.id.name.clone())));
            }
        }
    }
    Some(Ok(None))
}

/// When the run's buckets were last written, on every server.
pub async fn writes(
    scan: &Context<'_>,
    seen: &Observed,
    look: Look,
    now: Timestamp,
) -> Result<Writes> {
    let mut all = Writes::default();
    for bucket in seen.own(Kind::Bucket) {
        let Some((link, server)) = scan.server_of(&bucket.id) else { continue };
        let _turn = link.turns.acquire().await;
        all = all.and(server.writes([bucket].into_iter(), look, now).await?);
    }
    Ok(all)
}

/// The costly look, as part of a stage that `began` then.
pub async fn look_into_buckets(
    scan: &Context<'_>,
    seen: &mut Observed,
    look: BucketLook,
    now: Timestamp,
    began: Instant,
) {
    let BucketLook::Due { checks_writes } = look else {
        // If this fails the release stays in effect, and its buckets are listed when they are due.
        let found = scan.in_minio_time(began, writes(scan, seen, Look::FirstPage, now)).await;
        seen.activity.writes = found.and_then(Result::ok).map_or(Probe::NotMade, Probe::Found);
        return;
    };
    scan.in_minio_time(began, add_tags(scan, seen, scan.began.elapsed())).await;
    if checks_writes {
        let time =
            scan.looks_end.saturating_duration_since(Instant::now()).min(scan.request.minio_time);
        let found =
            scan.in_minio_time(began, writes(scan, seen, Look::Until(scan.looks_end), now)).await;
        seen.activity.writes = match found {
            None => NOT_IN_TIME,
            Some(Ok(found)) => {
                Probe::Found(found.after(time, scan.engine.settings.limits.time_for_looks()))
            }
            Some(Err(error)) => Probe::Failed(error.to_string()),
        };
    }
}
