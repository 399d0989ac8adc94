//! Runs `explain` for a group's page. This is the only way in which a visitor can make the daemon
//! call a backend, so it is rationed: one at a time, a rest after each, and answers that are reused.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot};

use crate::model::GroupId;
use crate::scan::{self, Engine, Progress, lock};

const WAITING_VISITORS: usize = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(20);
const SHORTEST_REST: Duration = Duration::from_secs(1);
const REUSE_FOR: Duration = Duration::from_secs(30);

type Question = (GroupId, oneshot::Sender<Arc<Answer>>);

pub struct Answer {
    pub group: GroupId,
    pub at: Timestamp,
    /// What `explain` prints.
    pub text: String,
    pub errors: Vec<String>,
    made: Instant,
}

pub struct Explainer {
    sender: mpsc::Sender<Question>,
    receiver: tokio::sync::Mutex<mpsc::Receiver<Question>>,
    /// Oldest first. The rest between two answers bounds how many can be fresh.
    fresh: Mutex<VecDeque<Arc<Answer>>>,
}

impl Explainer {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::channel(WAITING_VISITORS);
        Self { sender, receiver: receiver.into(), fresh: Mutex::default() }
    }

    /// `None` when too many are waiting, or the answer takes too long.
    pub async fn ask(&self, group: &GroupId) -> Option<Arc<Answer>> {
        if let Some(answer) = self.reusable(group) {
            return Some(answer);
        }
        let (reply, answer) = oneshot::channel();
        self.sender.try_send((group.clone(), reply)).ok()?;
        tokio::time::timeout(LONGEST_WAIT, answer).await.ok()?.ok()
    }

    /// Answers for ever, and rests for twice as long as it has worked.
    pub async fn serve(&self, engine: impl Fn() -> Arc<Engine>) {
        let mut questions = self.receiver.lock().await;
        while let Some((group, reply)) = questions.recv().await {
            if let Some(answer) = self.reusable(&group) {
                let _ = reply.send(answer);
            } else if !reply.is_closed() {
                let started = Instant::now();
                let answer = Arc::new(explain(&engine(), group).await);
                lock(&self.fresh).push_back(Arc::clone(&answer));
                let _ = reply.send(answer);
                crate::daemon::run::memory::give_back();
                tokio::time::sleep(SHORTEST_REST.max(started.elapsed() * 2)).await;
            }
        }
    }

    fn reusable(&self, group: &GroupId) -> Option<Arc<Answer>> {
        let mut fresh = lock(&self.fresh);
        fresh.retain(|answer| answer.made.elapsed() < REUSE_FOR);
        fresh.iter().find(|answer| answer.group == *group).cloned()
    }
}

async fn explain(engine: &Engine, group: GroupId) -> Answer {
    let progress = Progress::hidden();
    let explained =
        AssertUnwindSafe(Box::pin(scan::explain(engine, &group, &progress))).catch_unwind().await;
    let (text, errors) = match explained {
        Ok(Ok(mut explanation)) => {
            // The page has a banner of its own for a pause.
            explanation.report.pauses = None;
            // The table is coloured if the daemon's own standard output is a terminal.
            let text = console::strip_ansi_codes(&String::from_iter(
                explanation.table().render(usize::MAX, ""),
            ))
            .into_owned();
            (text, explanation.report.errors.iter().map(ToString::to_string).collect())
        }
        Ok(Err(error)) => (String::new(), vec![error.to_string()]),
        Err(_) => (String::new(), vec!["it crashed, and the log says where".to_owned()]),
    };
    Answer { group, at: Timestamp::now(), text, errors, made: Instant::now() }
}
