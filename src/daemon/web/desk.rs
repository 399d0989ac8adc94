//! Answers searches and draws groups' pages. These make the daemon ask every backend, so they are
//! rationed: one at a time, a rest after each, and answers that are reused.

use std::collections::{BTreeSet, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use tokio::sync::{mpsc, oneshot};

use super::page::{self, Page};
use crate::backend::Result;
use crate::daemon::memory;
use crate::daemon::status::state::State;
use crate::scan::{self, Engine, Listed, Progress, lock, lookup};

const WAITING_VISITORS: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const SHORTEST_REST: Duration = Duration::from_millis(500);
/// While nothing is written to the journal, an answer serves a visitor for the first time, and a page
/// that refreshes itself for the second.
const REUSE_FOR: (Duration, Duration) = (Duration::from_secs(30), Duration::from_mins(5));
const ANSWERS_KEPT: usize = 16;
/// A search lists this many groups, and counts the rest.
const LISTED: usize = 100;

#[derive(Clone, PartialEq)]
pub(super) enum Question {
    Search(String),
    /// The group's page, or the search's if the text names several.
    Group(String),
}

struct Asked {
    question: Question,
    /// The journal's version, and the age, beyond which an answer will not do.
    version: u64,
    oldest: Duration,
}

struct Answer {
    question: Question,
    version: u64,
    made: Instant,
    page: Arc<Page>,
}

type Visitor = (Asked, oneshot::Sender<Arc<Page>>);

pub struct Desk {
    sender: mpsc::Sender<Visitor>,
    receiver: tokio::sync::Mutex<mpsc::Receiver<Visitor>>,
    /// Newest first.
    answers: Mutex<VecDeque<Answer>>,
}

impl Desk {
    pub(super) fn new() -> Self {
        let (sender, receiver) = mpsc::channel(WAITING_VISITORS);
        Self { sender, receiver: receiver.into(), answers: Mutex::default() }
    }

    /// `None` when too many are waiting, or the answer takes too long.
    pub(super) async fn ask(
        &self,
        question: Question,
        version: u64,
        is_refresh: bool,
    ) -> Option<Arc<Page>> {
        let asked =
            Asked { question, version, oldest: if is_refresh { REUSE_FOR.1 } else { REUSE_FOR.0 } };
        if let Some(page) = self.reusable(&asked) {
            return Some(page);
        }
        let (reply, page) = oneshot::channel();
        self.sender.try_send((asked, reply)).ok()?;
        tokio::time::timeout(LONGEST_WAIT, page).await.ok()?.ok()
    }

    /// Answers for ever, and rests for twice as long as it has worked.
    pub async fn serve(&self, engine: impl Fn() -> Arc<Engine>, state: &Mutex<State>) {
        let mut visitors = self.receiver.lock().await;
        while let Some((asked, reply)) = visitors.recv().await {
            if let Some(page) = self.reusable(&asked) {
                let _ = reply.send(page);
            } else if !reply.is_closed() {
                let (started, version) = (Instant::now(), lock(state).journal_version);
                let (Question::Search(text) | Question::Group(text)) = &asked.question;
                let answer = async { answer(&engine(), state, &asked.question).await };
                let page =
                    Arc::new(match AssertUnwindSafe(Box::pin(answer)).catch_unwind().await {
                        Ok(Ok(page)) => page,
                        Ok(Err(error)) => {
                            page::failed(text, &error.to_string(), &lock(state).site_flags)
                        }
                        Err(_) => page::failed(
                            text,
                            "it crashed, and the log says where",
                            &lock(state).site_flags,
                        ),
                    });
                let _ = reply.send(Arc::clone(&page));
                self.keep(Answer { question: asked.question, version, made: Instant::now(), page });
                memory::give_back();
                tokio::time::sleep(SHORTEST_REST.max(started.elapsed() * 2)).await;
            }
        }
    }

    fn keep(&self, answer: Answer) {
        let mut answers = lock(&self.answers);
        answers.retain(|other| other.question != answer.question);
        answers.push_front(answer);
        answers.truncate(ANSWERS_KEPT);
    }

    fn reusable(&self, asked: &Asked) -> Option<Arc<Page>> {
        let answers = lock(&self.answers);
        let answer = answers.iter().find(|answer| answer.question == asked.question)?;
        let oldest = if answer.page.is_whole { asked.oldest } else { SHORTEST_REST * 10 };
        (answer.version >= asked.version && answer.made.elapsed() < oldest)
            .then(|| Arc::clone(&answer.page))
    }
}

async fn answer(engine: &Engine, state: &Mutex<State>, question: &Question) -> Result<Page> {
    let (Question::Search(text) | Question::Group(text)) = question;
    let (found, progress, flags) =
        (lookup::find(engine, text).await?, Progress::hidden(), lock(state).site_flags.clone());
    if let Some(problem) = found.excess() {
        return Ok(page::failed(text, &problem, &flags));
    }
    if let (Question::Group(_), Some(group)) = (question, found.only()) {
        let explanation = scan::explain(engine, group, &progress).await?;
        return Ok(if explanation.is_void() {
            page::no_match(text)
        } else {
            page::group(&explanation, &flags)
        });
    }
    // Of many, those that still have something matter most.
    let mut groups = Vec::from_iter(found.groups);
    {
        let findings = &lock(state).findings;
        groups.sort_by_cached_key(|group| !findings.has(group));
    }
    let unlisted = groups.len().saturating_sub(LISTED);
    let groups =
        Some(BTreeSet::from_iter(groups.into_iter().take(LISTED))).filter(|it| !it.is_empty());
    if groups.is_none() {
        return Ok(page::no_match(text));
    }
    let mut list = scan::list(engine, Listed { groups, ..Listed::default() }, &progress).await?;
    list.scan.errors.extend(found.failures);
    Ok(match list.groups.is_empty() && list.scan.succeeded() {
        true => page::no_match(text),
        false => page::matches(text, &list, unlisted, lock(state).site_time(), &flags),
    })
}
