//! Reads that are only for a person: one run in full, when its buckets were last written, and
//! the journal.

use std::time::Duration;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::backend::minio::{Look, Server};
use crate::backend::mongo::{Extent, HistoryFilter};
use crate::backend::{Backend, Result};
use crate::model::{About, GroupId, Kind, Probe, Records, Resource, ResourceId, Writes};
use crate::plan::{
    GroupPlan, Hosting, LaunchCheck, Moment, Observed, Policy, RETAINED_KINDS, Request, Source,
    Verdict, judge,
};
use crate::report::{Explanation, Group, History, Period, Report};
use crate::scan::{self, Engine, Progress, Scanned};

/// One run's whole story: its records, what a scan would do with it now, and its history.
pub async fn explain(engine: &Engine, group: &GroupId, progress: &Progress) -> Result<Explanation> {
    let request = Request { returns_plans: true, ..engine.request().about([group.clone()].into()) };
    let scanned = scan::run(engine, &request, &CancellationToken::new(), progress).await;
    with_history(engine, explanation(engine, group, &scanned).await?).await
}

/// The same from the daemon's `status` of the run, with no call to Kubernetes or MinIO.
pub async fn explain_status(
    engine: &Engine,
    group: &GroupId,
    status: Option<Group>,
) -> Result<Explanation> {
    let nothing = Observed::new(group.clone(), Records::default(), Hosting::NotHere);
    let mut explanation = with_records(engine, nothing).await?;
    explanation.report.complete = true;
    if let Some(status) = status {
        // The scan also knew the run's activity, which can decide the verdict.
        explanation.verdict = status.verdict.clone().unwrap_or(explanation.verdict);
        explanation.activity.clone_from(&status.signs_of_life);
        explanation.report.groups.insert(group.clone(), status.into());
    }
    with_history(engine, explanation).await
}

async fn with_history(engine: &Engine, mut explanation: Explanation) -> Result<Explanation> {
    let wanted = HistoryFilter {
        groups: Some(vec![explanation.id.clone()]),
        limit: 200,
        ..HistoryFilter::default()
    };
    let history = history(engine, &wanted).await?;
    history
        .entries
        .iter()
        .for_each(|entry| explanation.about.fill_from(entry.intent.about.clone()));
    // The journal may have the end of an earlier run of the same schedule.
    explanation.about.ended_at.take_if(|_| explanation.verdict.is_healthy());
    explanation.report.pauses.get_or_insert_with(|| history.pauses.clone());
    explanation.report.warnings.extend(history.warnings.iter().cloned());
    Ok(Explanation { history: Some(history), ..explanation })
}

/// The run as a dry run about it saw it, and with every record as it is now.
pub async fn explanation(
    engine: &Engine,
    group: &GroupId,
    scanned: &Scanned,
) -> Result<Explanation> {
    let mut seen = match scanned.plans.iter().find(|plan| plan.id() == group) {
        Some(planned) => planned.seen.clone(),
        None => Observed::new(group.clone(), Records::default(), Hosting::NotHere),
    };
    let servers = engine.connections.servers().await;
    let mut objects = std::mem::take(&mut seen.activity.filled_bucket);
    for bucket in seen.own(Kind::Bucket) {
        if let (Some(server), Probe::NotMade | Probe::Nothing) =
            (server_of(&servers, bucket), &objects)
        {
            let is_filled = server.holds_objects(bucket).await;
            objects =
                Probe::of(is_filled.map(|is_filled| is_filled.then(|| bucket.id.name.clone())));
        }
    }
    seen.activity.pod = seen.activity.pod.or(unseen(scanned, |it| *it == Backend::Kubernetes));
    seen.activity.filled_bucket = objects.or(unseen(scanned, |it| matches!(it, Backend::Minio(_))));
    Ok(Explanation { report: scanned.report.clone(), ..with_records(engine, seen).await? })
}

async fn with_records(engine: &Engine, mut seen: Observed) -> Result<Explanation> {
    let store = engine.connections.store().await?;
    let (mut all, now) = tokio::try_join!(
        store.records(std::slice::from_ref(&seen.id), Extent::Whole),
        store.time()
    )?;
    seen.records = all.remove(&seen.id).unwrap_or_default();
    let moment = Moment { now, host_now: Timestamp::now(), warming_up: false };
    let verdict = judge(&seen, &engine.settings.policy, moment);
    let is_alive = match LaunchCheck::of(&seen, now) {
        LaunchCheck::Active(_) => Some(true),
        LaunchCheck::Idle => Some(false),
        LaunchCheck::NotLookedFor | LaunchCheck::Unchecked(_) => None,
    };
    let Observed { id, records, hosting, activity, .. } = seen;
    let retention = periods(&engine.settings.policy, &records, &verdict);
    let about =
        About::new(&records.labels, records.last_date(now).filter(|_| !verdict.is_healthy()));
    let (activity, report) = (activity.describe(), Report::default());
    Ok(Explanation {
        id,
        records,
        hosting,
        about,
        verdict,
        is_alive,
        activity,
        retention,
        now,
        report,
        history: None,
    })
}

fn periods(policy: &Policy, records: &Records, verdict: &Verdict) -> Vec<Period> {
    let period = |(kind, (length, source)): (Kind, (Duration, Source<'_>))| {
        let longer = policy.abandonment_of(verdict).filter(|(_, shortest)| *shortest > length);
        let (setting, length) =
            longer.map_or((source.key(kind), length), |it| (it.0.to_owned(), it.1));
        Period { kind, seconds: length.as_secs(), setting }
    };
    RETAINED_KINDS.into_iter().zip(policy.periods_for(records)).map(period).collect()
}

fn server_of<'a>(servers: &'a [Result<Server>], bucket: &Resource) -> Option<&'a Server> {
    servers.iter().flatten().find(|it| Some(it.name.as_str()) == bucket.id.location.as_deref())
}

/// What it means that the scan found nothing on those backends.
fn unseen<T>(scanned: &Scanned, is_there: fn(&Backend) -> bool) -> Probe<T> {
    match scanned.failures.iter().find(|error| is_there(&error.backend)) {
        Some(error) => Probe::Failed(error.to_string()),
        None if !scanned.is_complete => Probe::Failed("the scan did not get that far".to_owned()),
        None => Probe::Nothing,
    }
}

/// When each of the run's buckets was last written.
pub async fn last_writes(engine: &Engine, group: &GroupPlan, look: Look) -> BucketWrites {
    let (servers, mut all) = (engine.connections.servers().await, BucketWrites::default());
    for bucket in group.seen.own(Kind::Bucket) {
        let writes = match server_of(&servers, bucket) {
            Some(server) => Probe::of(
                server.writes([bucket].into_iter(), look, group.moment.now).await.map(Some),
            ),
            None => Probe::Failed(format!("the server of {} is not connected", bucket.id)),
        };
        all.0.push((bucket.id.clone(), writes));
    }
    all
}

#[derive(Default)]
pub struct BucketWrites(pub Vec<(ResourceId, Probe<Writes>)>);

impl BucketWrites {
    /// Those to all of the buckets, which are not known if one bucket's are not.
    pub fn together(&self) -> Probe<Writes> {
        self.0.iter().fold(Probe::Nothing, |all, (_, one)| match (all, one.clone()) {
            (Probe::Found(all), Probe::Found(one)) => Probe::Found(all.and(one)),
            (failed @ Probe::Failed(_), _) => failed,
            (_, one) => one,
        })
    }
}

/// The latest journal entries and orders.
pub async fn history(engine: &Engine, wanted: &HistoryFilter) -> Result<History> {
    let store = engine.connections.store().await?;
    // One more than was asked for shows whether there are more.
    let more = HistoryFilter {
        limit: wanted.limit.saturating_add(1),
        groups: wanted.groups.clone(),
        ..*wanted
    };
    let (entries, orders, in_force) =
        tokio::join!(store.history(&more), store.order_history(&more), engine.pauses());
    let mut history = History::new(entries?, orders?, wanted.limit as usize);
    match in_force {
        Ok(pauses) => history.pauses = pauses,
        Err(error) => history.warnings.push(error.to_string()),
    }
    Ok(history)
}
