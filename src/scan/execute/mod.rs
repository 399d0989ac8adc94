//! Carries out a [`Plan`], and stores a [`Settlement`]. These are a scan's only writes.
//!
//! Every write is in the journal before it is sent, and is sent under a clearance of its own.

mod bucket;
mod cleared;
mod expire;
mod fresh_read;
mod reread;
mod teardown;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tracing::{info, warn};

use self::reread::{GroupReads, SharedReads};
use super::context::{Context, WRITE_GRACE};
use crate::backend::Result;
use crate::model::Kind;
use crate::model::journal::Deleted;
use crate::plan::{Attempt, Attempts, Attendance, GroupPlan, Part, Plan, Reason, Settlement};

/// Several groups at once, and each group's writes in order. Fails only if nothing could be sent.
pub(super) async fn execute(scan: &Context<'_>, plan: &Plan) -> Result<Attempts> {
    let (settings, mut attempts) = (&scan.engine.settings, Attempts::default());
    let (mut groups, mut locks) = (Vec::new(), Vec::new());
    for group in plan.groups.iter().filter(|group| scan.request.apply && group.has_writes()) {
        let to_delete = group.deletes().map(|resource| &resource.id);
        let lock = (plan.part != Part::Expiry).then(|| scan.locks.take(group.id(), to_delete));
        if matches!(lock, Some(None)) {
            let not_sent = group
                .deletes()
                .map(|resource| (resource.id.clone(), Attempt::NotSent(Reason::InProgress)));
            attempts.deletes.extend(not_sent);
        } else {
            groups.push(group);
            locks.push(lock);
        }
    }
    if groups.is_empty() {
        return Ok(attempts);
    }
    let torn_down =
        groups.iter().filter(|_| plan.part != Part::Expiry).map(|group| group.id().clone());
    let torn_down = Vec::from_iter(torn_down);
    let ((), expired) =
        tokio::try_join!(scan.find_misspelt(), scan.store.last_expired(&torn_down))?;
    let intents = Vec::from_iter(groups.iter().flat_map(|group| {
        group.intents(&settings.journal.instance, expired.get(group.id()).copied())
    }));
    scan.store
        .record(&intents, scan.started_at, scan.moment().await?.now, settings.journal.expire_after)
        .await?;
    drop(intents);

    let server = if let Part::Server(name) = &plan.part { scan.server(name) } else { None };
    let (label, concurrency) = match &plan.part {
        Part::Expiry => ("Expiring bookings", Some(settings.mongo.concurrency)),
        Part::Cluster => {
            ("Tearing down in Kubernetes", scan.cluster.as_ref().map(|cluster| cluster.concurrency))
        }
        Part::Server(_) => ("Tearing down in MinIO", server.map(|server| server.concurrency)),
    };
    let shared = &SharedReads::new(scan, server, &groups);
    let bar = &scan.progress.bar(label, groups.len());
    let carry_out = async |group, is_last| {
        let reads = GroupReads::new(shared, group);
        let attempts = match plan.part {
            Part::Expiry => expire::close_bookings(&reads).await,
            Part::Cluster | Part::Server(_) => teardown::tear_down(&reads, is_last).await,
        };
        bar.inc(1);
        attempts
    };
    // One group with a Target goes alone at the end, to see whether that is the cluster's last.
    let has_target = |group: &&GroupPlan| group.deletes().any(|it| it.is(Kind::Target));
    let mut others = groups.clone();
    let last = others.iter().rposition(has_target).map(|index| others.remove(index));
    let mut each = stream::iter(others)
        .map(|group| carry_out(group, false))
        .buffer_unordered(concurrency.unwrap_or(1));
    while let Some(more) = each.next().await {
        attempts.merge(more);
    }
    if let Some(group) = last {
        attempts.merge(carry_out(group, true).await);
    }
    Ok(attempts)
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

/// Returns the deletes that this call was the first to mark done. What cannot be written is
/// left for a later scan to settle again, so a failure is reported and no more.
pub(super) async fn store(
    scan: &Context<'_>,
    settlement: &Settlement,
    attempts: &Attempts,
) -> Vec<Deleted> {
    if !scan.request.apply || *settlement == Settlement::default() {
        return Vec::new();
    }
    let store = &scan.store;
    let mut done = Vec::new();
    let write = async {
        let now = scan.moment().await?.now;
        done = store.conclude(&settlement.conclusions, now).await?;
        store_clocks(scan, settlement, now).await?;
        if let Some(pause) = settlement.trip.as_ref().filter(|_| scan.request.may_pause()) {
            warn!(why = pause.why, "the breaker paused the site; see `oc-watchdog resume`");
            store.give(std::slice::from_ref(pause), now).await?;
            scan.engine.orders(&[], true).await?;
        }
        store.end_orders(&settlement.orders_ended, now).await?;
        for (order, ending) in &settlement.orders_ended {
            info!(%order, why = %ending, "order ended");
            scan.engine.memory().ended(order);
        }
        Ok(())
    };
    write.await.unwrap_or_else(|error| scan.note(&error));
    log_departures(&done, attempts);
    done
}

/// The attendance goes first, or a new clock could pass for a sign that a daemon had been running.
async fn store_clocks(scan: &Context<'_>, settlement: &Settlement, now: Timestamp) -> Result<()> {
    let store = &scan.store;
    match settlement.attendance {
        Some(attendance) if scan.request.unattended => {
            store.set_attendance(Attendance { last_at: now, ..attendance }).await?;
            scan.engine.memory().attended_at = Some(now);
        }
        Some(attendance) => store.set_attendance(attendance).await?,
        None => {}
    }
    store.drop_clocks(&settlement.clocks_dropped).await?;
    store.start_clocks(&settlement.clocks_started).await?;
    store.move_clocks(&settlement.clocks_moved).await
}

/// Tells of the resources that an earlier scan deleted and that this one found gone.
fn log_departures(done: &[Deleted], attempts: &Attempts) {
    for Deleted { group, resource, .. } in done {
        if !attempts.deletes.contains_key(resource) {
            info!(%group, kind = %resource.kind, name = resource.name, "gone");
        }
    }
}
