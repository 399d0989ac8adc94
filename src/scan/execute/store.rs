//! Writes the watchdog's own documents. A failure is only reported: without a stored deadline
//! nothing is deleted sooner, and a later scan settles the journal from what it finds.

use tracing::{info, warn};

use crate::backend::mongo::LocationKeys;
use crate::model::Location;
use crate::model::journal::Deleted;
use crate::plan::{Attempts, Coverage, Settlement, Stored, TimerChanges};
use crate::scan::context::Context;

/// Stores that the listed backends were read now.
pub async fn store_heartbeats(
    scan: &Context<'_>,
    stored: &Stored,
    coverage: &Coverage,
    keys: &LocationKeys,
) {
    let write = async {
        let now = scan.store.time().await?;
        for (location, heartbeat) in
            coverage.listed().filter_map(|it| stored.heartbeats.get_key_value(it))
        {
            // This is the first scan after an upgrade, or perhaps after a rollback or a restore.
            if *location == Location::Cluster && heartbeat.warned_from == scan.started_at {
                scan.store.migrate_volume_entries().await?;
            }
            let was_stored = scan.store.store_heartbeat(location, heartbeat, keys, now).await?;
            scan.engine.memory().heartbeats.extend(was_stored.then(|| (location.clone(), now)));
        }
        Ok(())
    };
    if scan.request.apply {
        write.await.unwrap_or_else(|error| scan.note(&error));
    }
}

pub async fn store_timers(scan: &Context<'_>, changes: &TimerChanges, keys: &LocationKeys) {
    if scan.request.apply {
        scan.store.store_timers(changes, keys).await.unwrap_or_else(|error| scan.note(&error));
    }
}

/// Returns the deletes that this call was the first to mark done.
pub async fn store(
    scan: &Context<'_>,
    settlement: &Settlement,
    attempts: &Attempts,
) -> Vec<Deleted> {
    if !scan.request.apply || *settlement == Settlement::default() {
        return Vec::new();
    }
    let (store, mut done) = (&scan.store, Vec::new());
    let write = async {
        let now = store.time().await?;
        done = store.conclude(&settlement.conclusions, now).await?;
        if let Some(pause) = settlement.trip.as_ref().filter(|_| scan.request.may_pause) {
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
    // An earlier scan deleted these, and this one has found them gone.
    for Deleted { group, resource, .. } in
        done.iter().filter(|it| !attempts.deletes.contains_key(&it.resource))
    {
        info!(%group, kind = %resource.kind, name = resource.name, "gone");
    }
    done
}
