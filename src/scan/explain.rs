//! Reads that are only for a person: one group in full, when its buckets were last written, and
//! the journal.

use std::sync::Arc;

use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::engine::Engine;
use super::progress::Progress;
use super::scanned::Scanned;
use crate::backend::minio::Look;
use crate::backend::mongo::{Extent, HistoryFilter};
use crate::backend::{Backend, Result};
use crate::model::{About, GroupId, Probe, Reach, Records, Resource, Writes};
use crate::plan::{Hosting, Life, Moment, Observed, Plan, judge};
use crate::report::{Explanation, History};

/// One group's whole story: its records, what a scan would do with it now, and its history.
pub async fn explain(engine: &Engine, group: &GroupId, progress: &Progress) -> Result<Explanation> {
    let request = engine.request().about([group.clone()].into());
    let scanned = super::run(engine, &request, &CancellationToken::new(), progress).await;
    let wanted = HistoryFilter { groups: Some(vec![group.clone()]), since: None, limit: 200 };
    let (mut explanation, history) =
        tokio::try_join!(explanation(engine, group, &scanned), history(engine, &wanted))?;
    history
        .entries
        .iter()
        .for_each(|entry| explanation.about.fill_from(entry.intent.about.clone()));
    explanation.report.warnings.extend(history.warnings.iter().cloned());
    Ok(Explanation { history: Some(history), ..explanation })
}

/// The group as a dry run about it saw it, and with every record as it stands.
pub async fn explanation(
    engine: &Engine,
    group: &GroupId,
    scanned: &Scanned,
) -> Result<Explanation> {
    let store = engine.connections.store().await?;
    let (mut all, now) =
        tokio::try_join!(store.records(std::slice::from_ref(group), Extent::Whole), store.time())?;
    let mut seen = match Plan::by_group(&scanned.plans).remove(group) {
        Some(planned) => Arc::unwrap_or_clone(planned.seen),
        None => Observed::new(group.clone(), Records::default(), Hosting::NotHere),
    };
    seen.records = all.remove(group).unwrap_or_default();
    seen.activity.pod = seen.activity.pod.or(unseen(scanned, |it| *it == Backend::Kubernetes));
    seen.activity.filled_bucket =
        seen.activity.filled_bucket.or(unseen(scanned, |it| matches!(it, Backend::Minio(_))));
    let moment = Moment { now, host_now: Timestamp::now(), warming_up: false };
    let (verdict, life) = (judge(&seen, &engine.settings.policy, moment), Life::of(&seen, now));
    let about = About::new(
        &seen.records.labels,
        seen.records.last_date(now).filter(|_| !verdict.is_healthy()),
    );
    Ok(Explanation {
        seen,
        about,
        verdict,
        life,
        now,
        report: scanned.report.clone(),
        history: None,
    })
}

/// What it means that the scan found nothing on those backends.
fn unseen<T>(scanned: &Scanned, is_there: fn(&Backend) -> bool) -> Probe<T> {
    match scanned.failures.iter().find(|error| is_there(&error.backend)) {
        Some(error) => Probe::Failed(error.to_string()),
        None if !scanned.is_complete => Probe::Failed("the scan did not get that far".to_owned()),
        None => Probe::Nothing,
    }
}

/// The writes to the first of these buckets that was written after `since`, or is too large to tell.
pub async fn last_write<'a>(
    engine: &Engine,
    buckets: impl Iterator<Item = &'a Resource>,
    since: Timestamp,
    look: Look,
) -> Probe<Writes> {
    let servers = engine.connections.servers().await;
    for bucket in buckets {
        let mut servers = servers.iter().flatten();
        let Some(server) =
            servers.find(|it| Some(it.name.as_str()) == bucket.id.location.as_deref())
        else {
            return Probe::Failed(format!("the server of {} is not connected", bucket.id));
        };
        match server.writes([bucket].into_iter(), look, since).await {
            Ok(Writes { ahead: None, reach: Reach::Whole, .. }) => {}
            Ok(writes) => return Probe::Found(writes),
            Err(error) => return Probe::Failed(error.to_string()),
        }
    }
    Probe::Nothing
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
