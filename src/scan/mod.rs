//! A scan expires overdue bookings, and then takes each run that it selects through the same steps.
//! The daemon and every command go through [`run`].
//!
//! ```text
//! select runs ─▶ read each whole ─▶ decide (pure) ─▶ store its deadlines ─▶ re-check and delete ─▶ journal
//! ```

mod context;
mod engine;
mod execute;
mod identity;
mod locks;
mod observe;
mod progress;
mod scanned;

use std::collections::BTreeMap;
use std::time::Instant;

use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

pub use context::skew;
pub use engine::{Engine, new_order_id};
pub use identity::IdentityCheck;
pub use locks::lock;
pub use observe::site;
pub use progress::Progress;
pub use scanned::Scanned;

use self::context::{Context, Halt};
use self::observe::{Listings, Survey};
use crate::backend;
use crate::backend::mongo::LocationKeys;
use crate::model::GroupId;
use crate::plan::{
    Attempts, BreakerCount, Expiry, GroupPlan, Moment, Observed, Request, Stored, TimerChanges,
    admit_expiries, settle_expiries, settle_teardowns,
};

/// How many runs' records are in memory at once.
const BATCH: usize = 2000;

/// The bookings that a dry run would have closed, by run.
type AssumedClosed = BTreeMap<GroupId, Vec<Expiry>>;

/// One scan. Once `stop` is cancelled it starts nothing new, and ends within a few seconds.
pub async fn run(
    engine: &Engine,
    request: &Request,
    stop: &CancellationToken,
    progress: &Progress,
) -> Scanned {
    let mut scanned = match Context::open(engine, request, stop, progress).await {
        Ok(scan) => scan.within_deadline(Box::pin(whole_scan(&scan))).await,
        Err(error) => {
            let mut nothing = Scanned::new(request);
            nothing.fail(&error);
            nothing
        }
    };
    engine.note_failures(&scanned.failures).await;
    let Scanned { report, is_complete, failures, .. } = &mut scanned;
    (report.complete, report.errors, report.pauses) =
        (*is_complete, failures.clone(), engine.memory().pauses());
    scanned
}

async fn whole_scan(scan: &Context<'_>) -> Result<(), Halt> {
    let (keys, unread_cluster) = scan.unless_stopped(observe::identity(scan)).await?;
    let mut stored = scan.unless_stopped(observe::stored(scan, &keys)).await?;
    let expire_and_select = async {
        let mut survey =
            scan.unless_stopped(Survey::of_cluster(scan, &stored, unread_cluster)).await?;
        let assumed = expire(scan, &stored, &mut survey).await?;
        // A namespace may carry a marker, so nothing at all is deleted while the cluster is unread.
        let selection = scan.unless_stopped(survey.finish(scan, &stored)).await?;
        Ok::<_, Halt>((selection, assumed))
    };
    let ((selected, names), assumed) =
        observe::while_listing_servers(scan, Box::pin(expire_and_select)).await?;

    let mut queue = Vec::from_iter(selected.groups.iter().cloned());
    queue.sort_by_cached_key(|group| stored.last_failure(group));
    let mut listings =
        scan.unless_stopped(Listings::read(scan, &mut stored, names, &selected.groups)).await?;

    let (coverage, rules) = (listings.coverage.clone(), scan.rules());
    execute::store_heartbeats(scan, &stored, &coverage, &keys).await;
    let unneeded =
        TimerChanges::of_unselected(&selected, &stored, &coverage, rules, scan.started_at);
    execute::store_timers(scan, &unneeded, &keys).await;
    let healthy = selected.healthy.len();
    scan.so_far().count(selected, &coverage);

    let mut breaker = BreakerCount::default();
    for batch in queue.chunks(BATCH) {
        let (moment, groups) =
            scan.unless_stopped(listings.read_whole(scan, &stored, batch, &assumed)).await?;

        let groups = scan.unless_stopped(decide(scan, &stored, groups, moment)).await?;
        breaker.add(&groups, &stored.orders, rules.policy);
        tear_down(scan, &stored, &listings, groups, &keys).await?;
        // The report grows with each batch, and can use this memory.
        batch.iter().for_each(|group| drop(stored.timers.remove(group)));
    }

    let settlement = breaker.settle(healthy, &coverage, &stored.orders, rules, scan.started_at);
    if let Some(pause) = settlement.trip.as_ref().filter(|_| !scan.request.may_pause) {
        let why = pause.why.as_deref().unwrap_or_default();
        scan.warn(format!("the daemon's breaker would pause the site: {why}"));
    }
    execute::store(scan, &settlement, &Attempts::default()).await;
    Ok(())
}

/// Closes the overdue bookings, and selects those of their runs that are not healthy. The runs whose
/// expiry depends on their buckets come last, so that no other waits for MinIO.
async fn expire(
    scan: &Context<'_>,
    stored: &Stored,
    survey: &mut Survey,
) -> Result<AssumedClosed, Halt> {
    let (rules, mut assumed) = (scan.rules(), AssumedClosed::new());
    let (moment, groups) = scan.unless_stopped(survey.read_overdue(scan)).await?;
    let (slow, prompt): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|it| it.needs_objects(rules.policy, moment));
    for (mut groups, backlog) in [(prompt, survey.backlog), (slow, survey.backlog.map(|_| 0))] {
        scan.unless_stopped(observe::add_needed_objects(scan, &mut groups, moment)).await?;
        let plan = |seen| GroupPlan::for_expiry(seen, stored, rules, moment);
        let mut groups = Vec::from_iter(groups.into_iter().map(plan));
        let has_resources = |group: &GroupId| survey.has_resources(group);
        let unlisted = admit_expiries(
            &mut groups,
            has_resources,
            backlog,
            scan.request,
            stored,
            &mut scan.so_far().caps,
        );
        let attempts = execute::expire(scan, &groups).await?;
        execute::store(scan, &settle_expiries(&groups, &attempts, stored), &attempts).await;
        for group in groups.iter().filter(|group| !group.verdict.is_healthy()) {
            survey.selected.groups.insert(group.id().clone());
            if !scan.request.apply {
                assumed.insert(group.id().clone(), group.closings().cloned().collect());
            }
        }
        scan.so_far().add_expiries(groups, &attempts, unlisted, scan.request);
    }
    Ok(assumed)
}

/// Decides each run. One that has something due gets a closer look and is decided again, for as long
/// as the cap has room.
async fn decide(
    scan: &Context<'_>,
    stored: &Stored,
    groups: Vec<Observed>,
    moment: Moment,
) -> backend::Result<Vec<GroupPlan>> {
    let (rules, began) = (scan.rules(), Instant::now());
    let decide = |seen| GroupPlan::decide(seen, stored, rules, moment);
    let drafts = Vec::from_iter(groups.into_iter().map(decide));
    let holders = &observe::finalizer_holders(scan, &drafts).await;
    let look_closer = async |draft: GroupPlan| {
        let (look, holders) =
            (draft.bucket_look(stored, &scan.so_far().caps), holders.of(draft.id()));
        if look.is_none() && holders.is_empty() {
            return draft;
        }
        let mut seen = draft.seen;
        holders.iter().for_each(|holder| seen.learn(holder.clone()));
        if let Some(look) = look {
            Box::pin(observe::look_into_buckets(scan, &mut seen, look, moment.now, began)).await;
        }
        decide(seen)
    };
    let looked = stream::iter(drafts).map(look_closer).buffer_unordered(scan.minio_concurrency());
    let admit = |mut group: GroupPlan| {
        group.admit(stored, &mut scan.so_far().caps);
        group
    };
    let mut groups: Vec<_> = looked.map(admit).collect().await;
    observe::note_returned(scan, stored, &mut groups).await?;
    Ok(groups)
}

/// Stores the runs' deadlines, deletes what is due, and stores the results.
async fn tear_down(
    scan: &Context<'_>,
    stored: &Stored,
    listings: &Listings,
    groups: Vec<GroupPlan>,
    keys: &LocationKeys,
) -> Result<(), Halt> {
    let timers = TimerChanges::of(&groups, stored, &listings.coverage);
    execute::store_timers(scan, &timers, keys).await;
    let attempts = execute::tear_down(scan, &groups).await?;
    let settlement = settle_teardowns(&groups, &attempts, stored, &listings.coverage);
    let done = execute::store(scan, &settlement, &attempts).await;
    scan.so_far().report.begins_waits |= timers.updated.iter().any(|it| !it.has_same_clock);
    scan.so_far().add_teardowns(groups, &attempts, done, scan.request);
    Ok(())
}
