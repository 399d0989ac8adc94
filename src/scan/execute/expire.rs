//! Closes one run's overdue bookings, each on condition that it is still as it was read.

use std::time::Instant;

use tracing::{info, warn};

use super::reread::GroupReads;
use super::unless_stopped;
use crate::backend::Retries;
use crate::model::GroupId;
use crate::plan::{Attempt, Attempts, Clearance, Expire, Expiry, Reason};

pub(super) async fn close_bookings(reads: &GroupReads<'_>) -> Attempts {
    let (mut attempts, mut clearance) = (Attempts::default(), None);
    for expiry in reads.group.closings() {
        let close =
            async { close(reads, expiry, &mut clearance).await.unwrap_or_else(|stopped| stopped) };
        let attempt = unless_stopped(reads.shared.scan, close).await;
        log(reads.group.id(), expiry, &attempt);
        attempts.expiries.insert(expiry.booking.clone(), attempt);
    }
    attempts
}

/// One clearance serves a run's bookings for as long as it is good.
async fn close(
    reads: &GroupReads<'_>,
    expiry: &Expiry,
    held: &mut Option<Clearance<Expire>>,
) -> Result<Attempt, Attempt> {
    let (scan, mut retries) = (reads.shared.scan, Retries::default());
    loop {
        let clearance = match held.take().filter(|held| held.covers(expiry, Instant::now())) {
            Some(clearance) => held.insert(clearance),
            None => {
                let fresh = reads.reread(None).await?;
                held.insert(Clearance::to_expire(fresh, scan.rules())?)
            }
        };
        if !clearance.includes(expiry) {
            return Err(Attempt::Conflict(Reason::RecordsChanged));
        }
        match scan.store.expire(expiry, clearance).await {
            Ok(true) => return Ok(Attempt::Done),
            Ok(false) => {
                // Its run may have started, so the run's other bookings need another look.
                *held = None;
                reads.shared.distrust_records().await;
                return Err(Attempt::Conflict(Reason::RecordsChanged));
            }
            Err(error) => retries.wait_after(error).await.map_err(Attempt::failed)?,
        }
    }
}

fn log(group: &GroupId, Expiry { booking, from, to, .. }: &Expiry, attempt: &Attempt) {
    match (attempt, attempt.reason()) {
        (_, None) => info!(%group, %booking, %from, %to, "expired"),
        (_, Some(Reason::Interrupted)) => {}
        (Attempt::Failed(_), Some(reason)) => {
            warn!(%group, %booking, reason = reason.code(), why = %reason, "expiry failed")
        }
        (_, Some(reason)) => {
            info!(%group, %booking, reason = reason.code(), why = %reason, "expiry withdrawn")
        }
    }
}
