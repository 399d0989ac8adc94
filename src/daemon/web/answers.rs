//! Answers searches and draws runs' pages, from the daemon's statuses and from MongoDB. A visitor
//! never causes a call to Kubernetes or MinIO.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::page::{self, PER_PAGE, Page, Viewer};
use crate::backend::Result;
use crate::daemon::status::state::DaemonState;
use crate::query::{self, lookup};
use crate::scan::{Engine, lock};

const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    /// This page of the matches, counted from 1.
    Matches(usize),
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

    pub(super) async fn page(
        &self,
        wanted: Wanted,
        text: &str,
        state: &Mutex<DaemonState>,
    ) -> Page {
        let Some(engine) = lock(&self.engine).clone() else { return page::busy(text, false) };
        let viewer = Viewer::of(&lock(state));
        let in_turn = async {
            let _turn = self.turn.acquire().await;
            answer(&engine, state, wanted, text, &viewer).await
        };
        match tokio::time::timeout(LONGEST_WAIT, Box::pin(in_turn)).await {
            Ok(Ok(page)) => page,
            Ok(Err(error)) => page::failed(text, &error.to_string(), &viewer.flags),
            Err(_) => page::busy(text, true),
        }
    }
}

async fn answer(
    engine: &Engine,
    state: &Mutex<DaemonState>,
    wanted: Wanted,
    text: &str,
    viewer: &Viewer,
) -> Result<Page> {
    let known = lock(state).runs.matching(text);
    let found = lookup::find(engine, text, Some(known)).await?;
    if let Some(problem) = found.excess() {
        return Ok(page::failed(text, &problem, &viewer.flags));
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
            false => page::group(&explained, was_healthy, read_at, viewer),
        });
    }
    let groups = query::newest_first(engine, Vec::from_iter(found.groups)).await?;
    let last = groups.len().div_ceil(PER_PAGE).max(1);
    let number = if let Wanted::Matches(number) = wanted { number.clamp(1, last) } else { 1 };
    let shown = groups.iter().skip((number - 1) * PER_PAGE).take(PER_PAGE);
    let statuses = Vec::from_iter(shown.map(|id| (id.clone(), status(id).map(|it| it.0))));
    let rows = query::rows_of_statuses(engine, statuses, is_current).await?;
    Ok(match rows.is_empty() && last == 1 {
        true => page::no_match(text),
        false => page::matches(text, &rows, number, groups.len(), viewer),
    })
}
