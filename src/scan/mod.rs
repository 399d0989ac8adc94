//! A scan is values passing through four stages. The daemon and every command go through [`run`].
//!
//! ```text
//! Request ─ observe ─▶ Snapshot ─ plan ─▶ Plan ─ execute ─▶ Attempts ─ settle ─▶ Settlement
//!             I/O                  pure            I/O                   pure
//! ```

mod context;
mod engine;
mod execute;
mod explain;
mod identity;
mod listing;
mod locks;
pub mod lookup;
mod marking;
mod observe;
mod progress;
mod scanned;

use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_util::sync::CancellationToken;

pub use context::skew;
pub use engine::{Engine, new_order_id};
pub use explain::{explain, explanation, history, last_write};
pub use identity::Standing;
pub use listing::{Listed, freed, list, names};
pub use locks::lock;
pub use marking::{Marked, Markings, accounts_of, mark};
pub use observe::site;
pub use progress::Progress;
pub use scanned::Scanned;

use self::context::{Context, Halt, ServerLink};
use self::execute::{execute, store};
use self::observe::{Census, Survey};
use crate::plan::{Attempts, GroupPlan, Listing, Part, Request, Snapshot, Stored};
use crate::plan::{plan, questions, settle, settle_census, settle_site};

/// What the cluster's side of a scan passes on to each MinIO server's.
#[derive(Clone)]
enum Handover {
    Batch(Snapshot),
    /// Any group that is not in this census is one that only the server knows of.
    End(Snapshot, Arc<Census>),
}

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
    let unread_cluster = scan.unless_stopped(observe::identity(scan)).await?;
    let stored = Arc::new(scan.unless_stopped(observe::stored(scan)).await?);
    let (to_servers, inboxes): (Vec<_>, Vec<_>) =
        scan.servers.iter().map(|_| unbounded_channel()).unzip();
    let in_cluster = async {
        let survey = scan.unless_stopped(observe::survey(scan, &stored, unread_cluster)).await?;
        count(scan, &survey.census, &stored).await;
        in_cluster(scan, survey, to_servers).await
    };
    let on_servers =
        scan.servers.iter().zip(inboxes).map(|(server, inbox)| on_server(scan, server, inbox));
    let all = async { tokio::join!(in_cluster, join_all(on_servers)) };
    let (in_cluster, on_servers) = observe::while_listing_servers(scan, all).await;
    on_servers.into_iter().fold(in_cluster, Result::and)?;

    let settlement = scan.decide(|rules| {
        let so_far = scan.so_far();
        settle_site(&so_far.plans, so_far.healthy.len(), &stored, rules)
    });
    if let Some(pause) = settlement.trip.as_ref().filter(|_| !scan.request.may_pause()) {
        let why = pause.why.as_deref().unwrap_or_default();
        scan.warn(format!("the daemon's breaker would pause the site: {why}"));
    }
    store(scan, &settlement, &Attempts::default()).await;
    Ok(())
}

/// Expiry and the cluster, a batch at a time. Only the last batch waits for MinIO.
async fn in_cluster(
    scan: &Context<'_>,
    mut survey: Survey,
    to_servers: Vec<UnboundedSender<Handover>>,
) -> Result<(), Halt> {
    // A server that has failed no longer listens.
    let hand_over = |it: Handover| to_servers.iter().for_each(|to| drop(to.send(it.clone())));
    while let Some(mut batch) = scan.unless_stopped(survey.next_batch(scan)).await? {
        if scan.request.expire {
            let tried = one_part(scan, Part::Expiry, &mut batch).await?;
            scan.unless_stopped(observe::after_expiry(scan, &mut batch, &tried)).await?;
        }
        // A namespace may carry a marker, so nothing at all goes while the cluster is unread.
        if matches!(batch.coverage.cluster, Listing::Failed(_)) {
            return Err(Halt::CutShort);
        }
        one_part(scan, Part::Cluster, &mut batch).await?;
        hand_over(match survey.has_more() {
            true => Handover::Batch(batch),
            false => Handover::End(batch, std::mem::take(&mut survey.census).into()),
        });
    }
    Ok(())
}

async fn on_server(
    scan: &Context<'_>,
    server: &ServerLink,
    mut inbox: UnboundedReceiver<Handover>,
) -> Result<(), Halt> {
    while let Some(handover) = inbox.recv().await {
        let mut batch = match handover {
            Handover::Batch(batch) => batch,
            Handover::End(mut batch, known) => {
                let census = observe::add_groups_of(scan, server, &known, &mut batch);
                let census = scan.unless_stopped(census).await?;
                count(scan, &census, &batch.stored).await;
                batch
            }
        };
        scan.unless_stopped(observe::add_storage(scan, server, &mut batch)).await?;
        one_part(scan, Part::Server(server.name.clone()), &mut batch).await?;
    }
    Ok(())
}

/// Takes one part of a batch through the stages. Returns the groups that had something to write.
async fn one_part(
    scan: &Context<'_>,
    part: Part,
    batch: &mut Snapshot,
) -> Result<Vec<GroupPlan>, Halt> {
    while let questions @ [_, ..] =
        &*scan.decide(|rules| questions(batch, &part, rules, &scan.so_far().caps))
    {
        scan.unless_stopped(observe::answer(scan, &part, batch, questions)).await?;
    }
    let plan = scan.decide(|rules| plan(batch, &part, rules, &mut scan.so_far().caps));
    let attempts = execute(scan, &plan).await?;
    let settlement = settle(&plan, &attempts, &batch.stored);
    scan.engine.memory().back_off(&settlement.failures, plan.moment.now);
    scan.engine.memory().note_targets_deleted(&attempts, plan.moment.now);
    let done = store(scan, &settlement, &attempts).await;

    let tried = plan.groups.iter().filter(|group| group.has_writes()).cloned().collect();
    scan.so_far().add(plan, &attempts, &settlement, done, &batch.stored, scan.request);
    batch.halted.extend(settlement.halted);
    Ok(tried)
}

/// Takes in the groups that get no closer look.
async fn count(scan: &Context<'_>, census: &Census, stored: &Stored) {
    let settlement = scan.decide(|rules| settle_census(&census.healthy, stored, rules));
    store(scan, &settlement, &Attempts::default()).await;
    scan.so_far().count(&census.healthy, &census.idle);
}
