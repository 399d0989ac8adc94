//! Sends the planned writes. Each is in the journal before it is sent, and is sent under a clearance
//! of its own.

mod bucket;
mod cleared;
mod expire;
mod fresh_read;
mod reread;
mod store;
mod teardown;

use futures::future::join_all;
use futures::{StreamExt, stream};

use self::reread::{GroupReads, SharedReads};
pub(super) use self::store::{store, store_heartbeats, store_timers};
use super::context::{Context, ServerLink, WRITE_GRACE};
use crate::backend::Result;
use crate::model::{Kind, Location};
use crate::plan::{Attempt, Attempts, GroupPlan, Reason};

/// Fails only if nothing could be sent.
pub(super) async fn expire(scan: &Context<'_>, groups: &[GroupPlan]) -> Result<Attempts> {
    let groups = Vec::from_iter(groups.iter().filter(|it| scan.request.apply && it.has_writes()));
    record(scan, &groups).await?;
    let shared = &SharedReads::new(scan, Location::Cluster, &groups);
    let close = async |group| expire::close_bookings(&GroupReads::new(shared, group)).await;
    Ok(for_each(scan, "Expiring bookings", &groups, scan.engine.settings.mongo.concurrency, close)
        .await)
}

/// The deletes in the cluster, and then those in MinIO, since a conflict on a namespace stops its
/// whole run. Fails only if nothing could be sent.
pub(super) async fn tear_down(scan: &Context<'_>, groups: &[GroupPlan]) -> Result<Attempts> {
    let (mut attempts, mut claimed, mut locks) = (Attempts::default(), Vec::new(), Vec::new());
    for group in groups.iter().filter(|group| scan.request.apply && group.has_writes()) {
        let to_delete = || group.deletes().map(|resource| &resource.id);
        match scan.locks.take(group.id(), to_delete()) {
            Some(lock) => {
                claimed.push(group);
                locks.push(lock);
            }
            None => attempts
                .deletes
                .extend(to_delete().map(|it| (it.clone(), Attempt::NotSent(Reason::InProgress)))),
        }
    }
    record(scan, &claimed).await?;
    attempts.merge(in_cluster(scan, &claimed).await);
    let on_servers = scan.servers.iter().map(|server| on_server(scan, server, &claimed, &attempts));
    join_all(on_servers).await.into_iter().for_each(|more| attempts.merge(more));
    Ok(attempts)
}

async fn record(scan: &Context<'_>, groups: &[&GroupPlan]) -> Result<()> {
    if groups.is_empty() {
        return Ok(());
    }
    let torn_down = groups.iter().filter(|group| !group.steps.is_empty());
    let expired =
        scan.store.last_expired(&Vec::from_iter(torn_down.map(|it| it.id().clone()))).await?;
    let journal = &scan.engine.settings.journal;
    let intents = Vec::from_iter(
        groups.iter().flat_map(|it| it.intents(&journal.instance, expired.get(it.id()).copied())),
    );
    scan.store
        .record(&intents, scan.started_at, scan.moment().await?.now, journal.expire_after)
        .await
}

async fn in_cluster(scan: &Context<'_>, groups: &[&GroupPlan]) -> Attempts {
    let groups = with_deletes_at(&Location::Cluster, groups);
    let shared = &SharedReads::new(scan, Location::Cluster, &groups);
    let delete = async |group, is_last| {
        teardown::tear_down(&GroupReads::new(shared, group), None, is_last).await
    };
    // One run with a Target is deleted alone at the end, to see whether that is the cluster's last.
    let mut others = groups.clone();
    let has_target = |group: &&GroupPlan| group.deletes().any(|it| it.is(Kind::Target));
    let last = others.iter().rposition(has_target).map(|index| others.remove(index));
    let (label, concurrency) =
        ("Deleting in Kubernetes", scan.cluster.as_ref().map_or(1, |it| it.concurrency));
    let mut attempts = for_each(scan, label, &others, concurrency, |it| delete(it, false)).await;
    if let Some(group) = last {
        attempts.merge(delete(group, true).await);
    }
    attempts
}

async fn on_server(
    scan: &Context<'_>,
    server: &ServerLink,
    groups: &[&GroupPlan],
    earlier: &Attempts,
) -> Attempts {
    let groups = with_deletes_at(&server.location(), groups);
    let shared = &SharedReads::new(scan, server.location(), &groups);
    let delete = async |group| {
        teardown::tear_down(&GroupReads::new(shared, group), Some(earlier), false).await
    };
    for_each(scan, "Deleting in MinIO", &groups, server.concurrency, delete).await
}

fn with_deletes_at<'a>(location: &Location, groups: &[&'a GroupPlan]) -> Vec<&'a GroupPlan> {
    groups.iter().copied().filter(|group| group.deletes_at(location).next().is_some()).collect()
}

/// Several runs at once, and each run's writes in order.
async fn for_each<'a, F: Future<Output = Attempts>>(
    scan: &Context<'_>,
    label: &'static str,
    groups: &[&'a GroupPlan],
    concurrency: usize,
    write: impl Fn(&'a GroupPlan) -> F,
) -> Attempts {
    let (mut attempts, bar) =
        (Attempts::default(), (!groups.is_empty()).then(|| scan.progress.bar(label, groups.len())));
    let mut each = stream::iter(groups).map(|group| write(group)).buffer_unordered(concurrency);
    while let Some(more) = each.next().await {
        attempts.merge(more);
        bar.iter().for_each(|bar| bar.inc(1));
    }
    attempts
}

/// Runs a write to its end, unless the scan was stopped before it or long enough ago.
async fn unless_stopped(scan: &Context<'_>, write: impl Future<Output = Attempt>) -> Attempt {
    if scan.stop.is_cancelled() {
        return Attempt::NotSent(Reason::Interrupted);
    }
    tokio::select! {
        attempt = Box::pin(write) => attempt,
        () = async { scan.stop.cancelled().await; tokio::time::sleep(WRITE_GRACE).await } => {
            Attempt::Failed(Reason::Failed("the scan was stopped before the answer came".to_owned()))
        }
    }
}
