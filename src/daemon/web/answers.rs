//! Answers searches and draws runs' pages, from the daemon's statuses and from MongoDB. A visitor
//! never causes a call to Kubernetes or MinIO.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::page::{self, Page};
use crate::backend::Result;
use crate::daemon::status::state::State;
use crate::query::{self, lookup};
use crate::report::{List, Report};
use crate::scan::{Engine, lock};

const LONGEST_WAIT: Duration = Duration::from_secs(20);
/// A search lists this many runs, and counts the rest.
const LISTED: usize = 100;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    Matches,
    /// The run's page, or the matches if the text names several.
    Run,
}

pub struct Answers {
    /// `None` while the daemon waits for its settings.
    engine: Mutex<Option<Arc<Engine>>>,
    /// A search can make MongoDB walk a collection, so visitors take turns.
    turn: Semaphore,
}

impl Answers {
    pub(super) fn new() -> Self {
        Self { engine: None.into(), turn: Semaphore::new(1) }
    }

    pub fn use_engine(&self, engine: &Arc<Engine>) {
        *lock(&self.engine) = Some(Arc::clone(engine));
    }

    pub(super) async fn page(&self, wanted: Wanted, text: &str, state: &Mutex<State>) -> Page {
        let Some(engine) = lock(&self.engine).clone() else { return page::busy(text, false) };
        let flags = lock(state).site_flags.clone();
        let in_turn = async {
            let _turn = self.turn.acquire().await;
            answer(&engine, state, wanted, text, &flags).await
        };
        match tokio::time::timeout(LONGEST_WAIT, Box::pin(in_turn)).await {
            Ok(Ok(page)) => page,
            Ok(Err(error)) => page::failed(text, &error.to_string(), &flags),
            Err(_) => page::busy(text, true),
        }
    }
}

async fn answer(
    engine: &Engine,
    state: &Mutex<State>,
    wanted: Wanted,
    text: &str,
    flags: &str,
) -> Result<Page> {
    let known = lock(state).runs.matching(text);
    let found = lookup::find(engine, text, Some(known)).await?;
    if let Some(problem) = found.excess() {
        return Ok(page::failed(text, &problem, flags));
    }
    let status = |id: &_| lock(state).runs.status(id).map(|it| ((*it.group).clone(), it.read_at));
    let is_current = {
        let state = lock(state);
        state.has_totals() && !state.is_out_of_date()
    };
    if let (Wanted::Run, Some(id)) = (wanted, found.only()) {
        let (status, read_at) = status(id).unzip();
        let mut explained = query::explain_status(engine, id, status).await?;
        explained.report.complete = is_current;
        let (was_healthy, read_at) = {
            let state = lock(state);
            (state.runs.was_healthy(id), read_at.or(state.read_at))
        };
        return Ok(match explained.is_void() && !was_healthy {
            true => page::no_match(text),
            false => page::group(&explained, was_healthy, read_at, flags),
        });
    }
    // Of many, those that still have something matter most.
    let mut groups = Vec::from_iter(found.groups);
    {
        let runs = &lock(state).runs;
        groups.sort_by_cached_key(|id| runs.status(id).is_none() && !runs.was_healthy(id));
    }
    let unlisted = groups.split_off(groups.len().min(LISTED)).len();
    let statuses =
        Vec::from_iter(groups.into_iter().map(|id| (id.clone(), status(&id).map(|it| it.0))));
    let list =
        List::new(query::rows_of_statuses(engine, statuses, is_current).await?, Report::default());
    Ok(match list.groups.is_empty() {
        true => page::no_match(text),
        false => page::matches(text, &list, unlisted, lock(state).site_time(), flags),
    })
}
