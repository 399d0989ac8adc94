//! What the daemon knows from its last scans. Probes, metrics, the page and systemd's status line
//! are all served from here, so looking at them costs the backends nothing.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::Serialize;

use super::metrics::Metrics;
use super::pulse::Pulse;
use crate::backend::{self, Backend};
use crate::config::{Schedule, Settings};
use crate::model::{GroupId, ResourceId};
use crate::report::{Report, Status};

const RECENT: usize = 50;
pub(super) const HOURS: i64 = 24;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::IntoStaticStr,
    Serialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub(super) enum ScanKind {
    Bookings,
    Infra,
}

impl ScanKind {
    pub fn schedule(self, settings: &Settings) -> &Schedule {
        match self {
            Self::Bookings => &settings.bookings_schedule,
            Self::Infra => &settings.infra_schedule,
        }
    }
}

pub(super) struct Board {
    pub apply: bool,
    pub instance: String,
    pub started_at: Timestamp,
    pub workers: BTreeMap<ScanKind, Worker>,
    /// The last infra scan, with the bookings scans since laid over it.
    pub view: Report,
    /// Newest first.
    pub recent: VecDeque<Teardown>,
    /// By hours since the epoch.
    pub activity: BTreeMap<i64, Tally>,
    pub metrics: Metrics,
    /// `None` until the backends have first been checked.
    ping_errors: Option<Vec<backend::Error>>,
    /// From whichever scan ended last.
    scan_errors: Option<Vec<backend::Error>>,
}

pub(super) struct Worker {
    pub pulse: Pulse,
    pub last: Option<LastScan>,
    pub last_success: Option<Timestamp>,
}

#[derive(Clone, Serialize)]
pub(super) struct LastScan {
    pub ended_at: Timestamp,
    pub seconds: f64,
    pub succeeded: bool,
    pub errors: Vec<backend::Error>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize)]
pub(super) struct Teardown {
    pub at: Timestamp,
    pub group: GroupId,
    pub gone: Vec<ResourceId>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct Tally {
    pub gone: usize,
    pub expired: usize,
    pub failed: usize,
}

impl Board {
    pub fn new(settings: &Settings, apply: bool) -> Self {
        let worker = |kind: ScanKind| {
            let pulse =
                Pulse::new(kind.schedule(settings).clone(), settings.limits, Instant::now());
            (kind, Worker { pulse, last: None, last_success: None })
        };
        Self {
            apply,
            instance: settings.journal.instance.clone(),
            started_at: Timestamp::now(),
            workers: [ScanKind::Bookings, ScanKind::Infra].map(worker).into(),
            view: Report::default(),
            recent: VecDeque::new(),
            activity: BTreeMap::new(),
            metrics: Metrics::new(apply),
            ping_errors: None,
            scan_errors: None,
        }
    }

    pub fn began(&mut self, kind: ScanKind) {
        self.workers.entry(kind).and_modify(|worker| worker.pulse.began(Instant::now()));
    }

    pub fn ended(&mut self, kind: ScanKind, report: Report, took: Duration) {
        let now = Timestamp::now();
        self.workers.entry(kind).and_modify(|worker| {
            worker.pulse.ended(now);
            let (errors, warnings) =
                (report.errors.clone(), report.warnings.iter().cloned().collect());
            worker.last = Some(LastScan {
                ended_at: now,
                seconds: took.as_secs_f64(),
                succeeded: report.succeeded(),
                errors,
                warnings,
            });
            if report.complete {
                worker.last_success = Some(now);
            }
        });
        self.scan_errors = Some(report.errors.clone());
        self.metrics.scanned(kind, &report, took, now);
        self.tally(&report, now);
        // A scan that was cut short saw too little to replace what the last whole one saw.
        if report.complete {
            self.update_view(kind, report);
        }
    }

    pub fn pinged(&mut self, errors: Vec<backend::Error>) {
        self.metrics.backends_failed(&errors);
        self.ping_errors = Some(errors);
    }

    pub fn is_wedged(&self) -> bool {
        self.workers.values().any(|worker| worker.pulse.is_wedged(Instant::now(), Timestamp::now()))
    }

    /// Why MongoDB or Kubernetes cannot be read, or `None` when both can.
    pub fn unready(&self) -> Option<String> {
        let Some(ping_errors) = &self.ping_errors else { return Some("starting".to_owned()) };
        let mut errors = ping_errors.iter().chain(self.scan_errors.iter().flatten());
        errors.find(|error| !matches!(error.backend, Backend::Minio(_))).map(ToString::to_string)
    }

    fn update_view(&mut self, kind: ScanKind, mut report: Report) {
        match kind {
            ScanKind::Infra => {
                // Only the bookings scan sees what is overdue, or unreadable with no resources.
                for (id, mut earlier) in std::mem::take(&mut self.view.groups) {
                    if earlier.resources.is_empty() || !earlier.expiries.is_empty() {
                        earlier.resources.clear();
                        let expiries = earlier.expiries.clone();
                        report.live.remove(&id);
                        report.groups.entry(id).or_insert(earlier).expiries = expiries;
                    }
                }
                self.view = report;
            }
            ScanKind::Bookings => {
                for group in self.view.groups.values_mut() {
                    group.expiries.clear();
                    group.notes.clear();
                }
                self.view.absorb(report, false);
            }
        }
    }

    fn tally(&mut self, report: &Report, now: Timestamp) {
        let hour = now.as_second() / 3600;
        self.activity.retain(|earlier, _| hour - earlier < HOURS);
        let tally = self.activity.entry(hour).or_default();
        tally.expired += report.count(Status::Expired);
        tally.failed += report.count(Status::Failed);
        for (id, group) in &report.groups {
            let gone =
                group.resources.iter().filter(|line| line.is_news && line.status == Status::Gone);
            let mut gone: Vec<_> = gone.map(|line| line.id.clone()).collect();
            if !gone.is_empty() {
                tally.gone += gone.len();
                let earlier = self
                    .recent
                    .iter()
                    .position(|teardown| teardown.group == *id)
                    .and_then(|index| self.recent.remove(index));
                gone.extend(earlier.into_iter().flat_map(|earlier| earlier.gone).take(RECENT));
                self.recent.push_front(Teardown { at: now, group: id.clone(), gone });
                self.recent.truncate(RECENT);
            }
        }
    }
}
