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
mod locks;
pub mod lookup;
mod marking;
mod observe;
mod progress;

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::join_all;
use tokio_util::sync::CancellationToken;

pub use context::skew;
pub use engine::{Engine, new_order_id};
pub use explain::{examine, history, last_write};
pub use identity::Standing;
pub use locks::lock;
pub use marking::{Marked, mark};
pub use observe::site;
pub use progress::Progress;

use self::context::{Context, Halt};
use self::execute::{execute, store};
use crate::backend;
use crate::backend::mongo::HistoryFilter;
use crate::model::{GroupId, Resource};
use crate::plan::{Attempts, Caps, Listing, Part, Plan, Request, Snapshot, Tally};
use crate::plan::{plan, questions, settle, settle_site};
use crate::report::{Explanation, PartResult, Report};

/// What a scan hands back. Failures are in the report.
pub struct Scanned {
    pub report: Report,
    pub plans: Vec<Plan>,
    /// What is still on its way out.
    pub pending: Vec<Resource>,
    /// What is left of the request's caps.
    pub caps: Caps,
}

/// What the parts of one scan share. It outlives them, so a scan that is cut short still reports.
struct Shared {
    tally: Mutex<Tally>,
    results: Mutex<Vec<PartResult>>,
}

/// Takes one part through the stages. It begins with what has been observed of the site so far.
async fn one_part(
    scan: &Context<'_>,
    shared: &Shared,
    part: Part,
    snapshot: &mut Snapshot,
) -> Result<Plan, Halt> {
    let tally = || lock(&shared.tally);
    while let questions @ [_, ..] =
        &*scan.decide(|rules| questions(snapshot, &part, rules, &tally()))
    {
        scan.unless_stopped(observe::answer(scan, &part, snapshot, questions)).await?;
    }
    let plan = scan.decide(|rules| plan(snapshot, &part, rules, &mut tally()));

    let attempts = execute(scan, &plan).await?;

    let stored = &snapshot.stored;
    let settlement = scan.decide(|rules| settle(&plan, &attempts, stored, rules, &mut tally()));
    scan.engine.memory().back_off(&settlement.failures, plan.moment.now);
    let done = store(scan, &settlement, &attempts).await;

    let marked = settlement.clocks_started.len();
    lock(&shared.results).push(PartResult { plan: plan.clone(), attempts, done, marked });
    Ok(plan)
}

/// Expiry, the cluster, and then the MinIO servers side by side.
async fn one_round(scan: &Context<'_>, shared: &Shared, mut site: Snapshot) -> Result<(), Halt> {
    if scan.request.expire {
        let expiry = one_part(scan, shared, Part::Expiry, &mut site).await?;
        scan.unless_stopped(observe::after_expiry(scan, &mut site, &expiry)).await?;
    }
    // A namespace may carry a marker, so nothing at all goes while the cluster is unread.
    if matches!(site.coverage.cluster, Listing::Failed(_)) {
        return Err(Halt::CutShort);
    }
    one_part(scan, shared, Part::Cluster, &mut site).await?;
    let servers = scan.servers.iter().map(async |server| {
        let mut storage = scan.unless_stopped(observe::storage(scan, server, &site)).await?;
        one_part(scan, shared, Part::Server(server.name.clone()), &mut storage).await.map(drop)
    });
    join_all(servers).await.into_iter().collect()
}

/// A round that waits for no MinIO server, and another for the groups that it had to put off.
async fn all_rounds(scan: &Context<'_>, shared: &Shared) -> Result<(), Halt> {
    let unread_cluster = scan.unless_stopped(observe::identity(scan)).await?;
    let stored = Arc::new(scan.unless_stopped(observe::stored(scan)).await?);
    let rounds = async {
        let names = match unread_cluster {
            Some(error) => Err(error),
            None => scan.unless_stopped(observe::names(scan).map(Ok)).await?,
        };
        let site = |put_off| scan.unless_stopped(observe::snapshot(scan, &stored, &names, put_off));
        one_round(scan, shared, site(None).await?).await?;
        let put_off = lock(&shared.tally).next_round();
        if put_off.is_some() { one_round(scan, shared, site(put_off).await?).await } else { Ok(()) }
    };
    observe::while_listing_servers(scan, rounds).await?;

    let settlement = scan.decide(|rules| {
        let results = lock(&shared.results);
        settle_site(&Vec::from_iter(results.iter().map(|part| &part.plan)), &stored, rules)
    });
    if let Some(pause) = settlement.trip.as_ref().filter(|_| !scan.request.may_pause()) {
        let why = pause.why.as_deref().unwrap_or_default();
        scan.warn(format!("the daemon's breaker would pause the site: {why}"));
    }
    store(scan, &settlement, &Attempts::default()).await;
    Ok(())
}

/// One scan. Once `stop` is cancelled it starts nothing new, and ends within a few seconds.
pub async fn run(
    engine: &Engine,
    request: &Request,
    stop: &CancellationToken,
    progress: &Progress,
) -> Scanned {
    let shared =
        Shared { tally: Tally::new(request.caps.clone()).into(), results: Mutex::default() };
    let mut report = match Context::open(engine, request, stop, progress).await {
        Ok(scan) => scan.within_deadline(Box::pin(all_rounds(&scan, &shared))).await,
        Err(error) => Report { applied: request.apply, errors: vec![error], ..Report::default() },
    };
    engine.note_failures(&report.errors).await;

    let (tally, results) = (lock(&shared.tally), std::mem::take(&mut *lock(&shared.results)));
    report.pauses = engine.memory().pauses();
    results.iter().for_each(|result| report.add(result));
    let pending = results.iter().flat_map(|part| part.plan.pending(&part.attempts));
    Scanned {
        report,
        pending: pending.cloned().collect(),
        plans: results.into_iter().map(|result| result.plan).collect(),
        caps: tally.caps.clone(),
    }
}

/// One group's whole story: its records, what a scan would do with it now, and its history.
pub async fn explain(
    engine: &Engine,
    group: &GroupId,
    progress: &Progress,
) -> backend::Result<Explanation> {
    let mut explanation = examine(engine, group).await?;
    let request = engine.request().about([group.clone()].into());
    explanation.report = run(engine, &request, &CancellationToken::new(), progress).await.report;
    let history =
        history(engine, &HistoryFilter { group: Some(group.clone()), since: None, limit: 200 })
            .await?;
    explanation.report.warnings.extend(history.warnings.iter().cloned());
    explanation.history = Some(history);
    Ok(explanation)
}
