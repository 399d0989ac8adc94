//! What the daemon knows of itself and of the site. Probes, metrics, the front page, notices and
//! systemd's status line all come from here.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::activity::RecentActions;
use super::backlog::Backlog;

use super::expiries::RecentExpiries;
use super::liveness::Liveness;
use super::runs::Runs;
use super::scan_kind::ScanKind;
use crate::backend::{self, Backend, Fault};
use crate::config::Settings;
use crate::model::journal::Deleted;
use crate::model::{Order, OrderId};
use crate::report::Report;

pub struct DaemonState {
    pub apply: bool,
    pub instance: String,
    /// The flags that chose the daemon's settings, which a command on its page needs too.
    pub site_flags: String,
    /// `http.contact`.
    pub contact: Option<String>,
    pub started_at: Timestamp,
    /// Empty while the daemon waits for settings.
    pub workers: BTreeMap<ScanKind, Worker>,
    /// What was wrong with the settings when they were last read.
    pub wrong_settings: Vec<String>,
    /// The keys of settings that have changed, but are read only at start-up.
    pub restart_needed_for: Vec<&'static str>,
    /// The pauses in effect when they were last read, oldest first.
    pub pauses: Vec<Order>,
    /// When that read began, by MongoDB's clock.
    pub pauses_read_at: Option<Timestamp>,
    /// How the last pause ended, unless one is in effect.
    pub resumed: Option<Resumed>,
    /// How far MongoDB's clock is ahead of this host's.
    pub skew: SignedDuration,

    /// When an order was last noticed that the statuses may not show yet.
    pub ordered_at: Option<Instant>,
    pub runs: Runs,
    /// When the last infra scan began that read everything.
    pub read_at: Option<Timestamp>,
    /// The pauses that the last infra scan to reach its end was decided under.
    scanned_pauses: Vec<Order>,
    pub backlog: Arc<Backlog>,
    pub activity: RecentActions,
    pub expiries: RecentExpiries,
    /// The MinIO servers that did not answer their last ping.
    pub server_errors: Vec<backend::Error>,
    /// `None` until the backends have first been pinged.
    ping_errors: Option<Vec<backend::Error>>,
    /// From whichever scan ended last.
    scan_errors: Vec<backend::Error>,
}

#[derive(Clone)]
pub struct Resumed {
    pub pause: OrderId,
    /// The `resume` that ended it, if one did.
    pub by: Option<Order>,
    pub why: &'static str,
}

pub struct Worker {
    pub liveness: Liveness,
    pub last: Option<LastScan>,
    pub last_success: Option<Timestamp>,
}

#[derive(Clone, Serialize)]
pub struct LastScan {
    pub ended_at: Timestamp,
    pub seconds: f64,
    pub succeeded: bool,
    /// False when it was cut short, by an error, its deadline or a panic.
    pub complete: bool,
    pub panicked: bool,
    pub errors: Vec<backend::Error>,
    pub warnings: Vec<String>,
}

impl DaemonState {
    pub fn new(apply: bool, site_flags: String) -> Self {
        Self {
            apply,
            instance: String::new(),
            site_flags,
            contact: None,
            started_at: Timestamp::now(),
            workers: BTreeMap::new(),
            wrong_settings: Vec::new(),
            restart_needed_for: Vec::new(),
            pauses: Vec::new(),
            pauses_read_at: None,
            resumed: None,
            skew: SignedDuration::ZERO,

            ordered_at: None,
            runs: Runs::default(),
            read_at: None,
            scanned_pauses: Vec::new(),
            backlog: Arc::default(),
            activity: RecentActions::default(),
            expiries: RecentExpiries::default(),
            server_errors: Vec::new(),
            ping_errors: None,
            scan_errors: Vec::new(),
        }
    }

    pub fn use_settings(&mut self, settings: &Settings) {
        self.instance.clone_from(&settings.journal.instance);
        self.contact.clone_from(&settings.contact);
        self.expiries.threshold = settings.policy.breaker.min_groups;
        for kind in ScanKind::ALL {
            let (schedule, limits) = (kind.schedule(settings), settings.limits);
            let worker = self.workers.entry(kind).or_insert_with(|| Worker {
                liveness: Liveness::new(schedule.clone(), limits, Instant::now()),
                last: None,
                last_success: None,
            });
            worker.liveness.reschedule(schedule.clone(), limits);
        }
    }

    pub fn scan_began(&mut self, kind: ScanKind) {
        self.workers.entry(kind).and_modify(|worker| worker.liveness.began(Instant::now()));
    }

    pub fn scan_ended(&mut self, kind: ScanKind, report: Report, took: Duration, panicked: bool) {
        let now = Timestamp::now();
        self.workers.entry(kind).and_modify(|worker| {
            worker.liveness.ended(now);
            worker.last = Some(LastScan {
                ended_at: now,
                seconds: took.as_secs_f64(),
                succeeded: report.succeeded(),
                complete: report.complete,
                panicked,
                errors: report.errors.clone(),
                warnings: report.warnings.iter().cloned().collect(),
            });
            if report.complete {
                worker.last_success = Some(now);
            }
        });
        self.scan_errors.clone_from(&report.errors);
        if kind == ScanKind::Infra {
            self.ordered_at.take_if(|ordered| ordered.elapsed() > took);
        }
        if kind == ScanKind::Infra && report.complete {
            self.scanned_pauses = report.pauses.clone().unwrap_or_default();
            self.read_at = report.errors.is_empty().then_some(report.started_at).or(self.read_at);
        }
        self.expiries.add(&report, self.site_time());
        self.runs.update(kind, report);
        self.backlog = Backlog::of(&self.runs, self.site_time()).into();
    }

    /// Until an infra scan has reached its end, the figures count only some of the runs.
    pub fn has_totals(&self) -> bool {
        self.workers.get(&ScanKind::Infra).is_some_and(|worker| worker.last_success.is_some())
    }

    /// Whether some statuses may be old, since a backend cannot be read.
    pub fn is_out_of_date(&self) -> bool {
        let mut last_scans = self.workers.values().filter_map(|worker| worker.last.as_ref());
        self.outage().is_some()
            || !self.server_errors.is_empty()
            || last_scans.any(|last| !last.complete || !last.errors.is_empty())
    }

    /// False when a pause has begun or ended, which moves every deadline, and no scan has shown how.
    pub fn knows_deadlines(&self) -> bool {
        self.scanned_pauses.iter().map(|it| &it.id).eq(self.pauses.iter().map(|it| &it.id))
    }

    pub fn note_deleted(&mut self, deleted: &[Deleted]) {
        self.runs.note_deleted(deleted);
        self.backlog = Backlog::of(&self.runs, self.site_time()).into();
    }

    /// MongoDB's time, which every deadline uses.
    pub fn site_time(&self) -> Timestamp {
        Timestamp::now().checked_add(self.skew).unwrap_or(Timestamp::MAX)
    }

    pub fn pinged(&mut self, errors: Vec<backend::Error>) {
        self.ping_errors = Some(errors);
    }

    pub fn is_waiting_for_settings(&self) -> bool {
        self.workers.is_empty() && !self.wrong_settings.is_empty()
    }

    pub fn is_hung(&self) -> bool {
        let (monotonic, wall) = (Instant::now(), Timestamp::now());
        self.workers.values().any(|worker| worker.liveness.is_hung(monotonic, wall))
    }

    /// The latest failure of MongoDB or Kubernetes, without which nothing can be judged.
    pub fn outage(&self) -> Option<&backend::Error> {
        let mut errors = self.ping_errors.iter().flatten().chain(&self.scan_errors);
        errors.find(|error| {
            !matches!(error.backend, Backend::Minio(_)) && error.fault != Fault::Unbound
        })
    }

    /// Why no scan can work, or `None` when one can.
    pub fn unready(&self) -> Option<String> {
        if self.is_waiting_for_settings() {
            Some(format!("the settings are wrong: {}", self.wrong_settings.join("; ")))
        } else if self.ping_errors.is_none() {
            Some("starting".to_owned())
        } else {
            self.outage().map(ToString::to_string)
        }
    }
}
