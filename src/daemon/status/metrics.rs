//! Prometheus metrics. Every label has a small fixed set of values, and every series exists from
//! the start, so that an alert can see its first increase. `docs/monitoring.md` lists them.
//!
//! Counters are kept here. Gauges are read from the daemon's state at each scrape.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::{IntoEnumIterator, VariantNames};
use tracing_appender::non_blocking::ErrorCounter;

use super::scan_kind::ScanKind;
use super::state::DaemonState;
use crate::backend;
use crate::model::Kind;
use crate::model::journal::Cause;
use crate::plan::{Reason, elapsed};
use crate::report::{Report, Status};

type Labels<const N: usize> = [(&'static str, &'static str); N];

const COUNTED: [Status; 4] = [Status::Gone, Status::Blocked, Status::Superseded, Status::Failed];
const COUNTED_EXPIRIES: [Status; 3] = [Status::Expired, Status::Superseded, Status::Failed];

pub struct Metrics {
    scans: Family<Labels<2>, Counter>,
    duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    actions: Family<Labels<2>, Counter>,
    backend_errors: Family<Labels<1>, Counter>,
    freed_bytes: Family<Labels<1>, Counter>,
    leftovers: Family<Labels<2>, Counter>,
    freed_bytes_by_cause: Family<Labels<1>, Counter>,
    messages: Family<Labels<1>, Counter>,
    dropped_log_lines: ErrorCounter,
}

impl Metrics {
    pub fn new(dropped_log_lines: ErrorCounter) -> Self {
        let metrics = Self {
            scans: Family::default(),
            duration: Family::new_with_constructor(|| {
                Histogram::new([0.05, 0.25, 1.0, 5.0, 20.0, 60.0, 300.0])
            }),
            actions: Family::default(),
            backend_errors: Family::default(),
            freed_bytes: Family::default(),
            leftovers: Family::default(),
            freed_bytes_by_cause: Family::default(),
            messages: Family::default(),
            dropped_log_lines,
        };
        metrics.start_at_zero();
        metrics
    }

    fn start_at_zero(&self) {
        for kind in ScanKind::ALL {
            [true, false].into_iter().for_each(|succeeded| drop(self.scan(kind, succeeded)));
        }
        for kind in Kind::iter().filter(|kind| !matches!(kind, Kind::Claim | Kind::Snapshot)) {
            COUNTED.into_iter().for_each(|status| drop(self.action(kind.into(), status)));
            Cause::iter().for_each(|cause| drop(self.leftover(cause, kind)));
        }
        Cause::iter().for_each(|cause| drop(self.freed_by(cause)));
        COUNTED_EXPIRIES.into_iter().for_each(|status| drop(self.action("booking", status)));
        [Kind::Volume, Kind::Bucket].into_iter().for_each(|kind| drop(self.freed(kind)));
        [true, false].into_iter().for_each(|was_sent| drop(self.message(was_sent)));
        for backend in backend::Backend::VARIANTS {
            drop(self.backend_errors.get_or_create(&[("backend", backend)]));
        }
    }

    fn scan(&self, kind: ScanKind, succeeded: bool) -> Counter {
        let result = if succeeded { "success" } else { "failure" };
        self.scans.get_or_create(&[("scan", kind.into()), ("result", result)]).clone()
    }

    fn action(&self, kind: &'static str, status: Status) -> Counter {
        self.actions.get_or_create(&[("kind", kind), ("outcome", status.into())]).clone()
    }

    fn freed(&self, kind: Kind) -> Counter {
        self.freed_bytes.get_or_create(&[("kind", kind.into())]).clone()
    }

    fn freed_by(&self, cause: Cause) -> Counter {
        self.freed_bytes_by_cause.get_or_create(&[("cause", cause.into())]).clone()
    }

    fn leftover(&self, cause: Cause, kind: Kind) -> Counter {
        self.leftovers.get_or_create(&[("cause", cause.into()), ("kind", kind.into())]).clone()
    }

    fn message(&self, was_sent: bool) -> Counter {
        let result = if was_sent { "sent" } else { "dropped" };
        self.messages.get_or_create(&[("result", result)]).clone()
    }

    pub fn count_message(&self, was_sent: bool) {
        self.message(was_sent).inc();
    }

    pub fn count_scan(&self, kind: ScanKind, report: &Report, took: Duration) {
        self.scan(kind, report.succeeded()).inc();
        self.duration.get_or_create(&[("scan", kind.into())]).observe(took.as_secs_f64());
        for (_, line) in report.lines() {
            if line.is_news && COUNTED.contains(&line.status) {
                self.action(line.id.kind.into(), line.status).inc();
            }
        }
        for deleted in &report.deleted {
            let (kind, bytes) = (deleted.resource.kind, deleted.freed().bytes.unwrap_or(0));
            self.leftover(deleted.cause, kind).inc();
            self.freed(if kind == Kind::Bucket { kind } else { Kind::Volume }).inc_by(bytes);
            self.freed_by(deleted.cause).inc_by(bytes);
        }
        for (_, line) in report.expiries() {
            if COUNTED_EXPIRIES.contains(&line.status) {
                self.action("booking", line.status).inc();
            }
        }
        self.count_errors(&report.errors);
    }

    pub fn count_errors(&self, errors: &[backend::Error]) {
        for error in errors {
            self.backend_errors.get_or_create(&[("backend", error.backend.label())]).inc();
        }
    }

    pub fn render(&self, state: &DaemonState, now: Timestamp) -> String {
        let mut registry = Registry::with_prefix("oc_watchdog");
        self.register_counters(&mut registry);
        register_daemon_gauges(&mut registry, state);
        register_site_gauges(&mut registry, state, now);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry)
            .expect("writing to a string cannot fail");
        text
    }

    fn register_counters(&self, registry: &mut Registry) {
        registry.register("scans", "Scans that ended, by result", self.scans.clone());
        registry.register("scan_duration_seconds", "How long scans took", self.duration.clone());
        let help = "Expiries and deletes, each counted once, when its outcome is known";
        registry.register("actions", help, self.actions.clone());
        let help = "Reads and journal writes that failed";
        registry.register("backend_errors", help, self.backend_errors.clone());
        let help =
            "The size of the buckets and the erased volumes that are gone, where it was known";
        registry.register("freed_bytes", help, self.freed_bytes.clone());
        let help = "The space that was freed, by why it had been left behind";
        registry.register("freed_bytes_by_cause", help, self.freed_bytes_by_cause.clone());
        let help = "Resources that are gone, by why they had been left behind";
        registry.register("leftovers", help, self.leftovers.clone());
        registry.register(
            "notify_messages",
            "Messages for notify.url, by result",
            self.messages.clone(),
        );
        let dropped = ConstCounter::new(self.dropped_log_lines.dropped_lines() as u64);
        registry.register("log_lines_dropped", "Lines lost since the log was not read", dropped);
    }
}

fn register_daemon_gauges(registry: &mut Registry, state: &DaemonState) {
    let build = Family::<Labels<2>, Gauge>::default();
    let dry_run = if state.apply { "false" } else { "true" };
    build.get_or_create(&[("version", env!("CARGO_PKG_VERSION")), ("dry_run", dry_run)]).set(1);
    registry.register("build_info", "The version, and whether this is a dry run", build);

    let valid = ConstGauge::new(i64::from(state.wrong_settings.is_empty()));
    registry.register("settings_valid", "Whether the settings were right when last read", valid);

    let last_success = Family::<Labels<1>, Gauge<f64, AtomicU64>>::default();
    for kind in ScanKind::ALL {
        let at = state.workers.get(&kind).and_then(|worker| worker.last_success);
        let seconds = at.map_or(0, Timestamp::as_second);
        last_success.get_or_create(&[("scan", kind.into())]).set(seconds as f64);
    }
    let help = "When a scan last ran to its end";
    registry.register("scan_last_success_timestamp_seconds", help, last_success);
}

fn register_site_gauges(registry: &mut Registry, state: &DaemonState, now: Timestamp) {
    let backlog = &state.backlog;
    let by_reason = Family::<Labels<1>, Gauge>::default();
    for reason in Reason::VARIANTS {
        let groups = backlog.groups_by_reason.get(reason).copied().unwrap_or(0);
        by_reason.get_or_create(&[("reason", reason)]).set(groups as i64);
    }
    registry.register(
        "backlog_groups",
        "Runs of which something is not deleted yet, by reason",
        by_reason,
    );

    let held = Family::<Labels<1>, Gauge>::default();
    for reason in Reason::VARIANTS.iter().chain(&["due"]) {
        let bytes = backlog.held_by_reason.get(reason).and_then(|space| space.bytes);
        held.get_or_create(&[("reason", reason)])
            .set(bytes.unwrap_or(0).try_into().unwrap_or(i64::MAX));
    }
    let help = "The size of buckets and the capacity of volumes that are not in use, by reason";
    registry.register("held_bytes", help, held);
    let attention = ConstGauge::new(backlog.attention.groups as i64);
    registry.register("attention_groups", "Runs that need attention", attention);

    let paused = ConstGauge::new(i64::from(!state.pauses.is_empty()));
    registry.register("paused", "Whether the site is paused", paused);

    let has_tripped = state.pauses.iter().any(|pause| !pause.tripped_by().is_empty());
    let help = "Whether the breaker has paused the site";
    registry.register("breaker_tripped", help, ConstGauge::new(i64::from(has_tripped)));

    let deferred = ConstGauge::new(backlog.deferred_bookings as i64);
    registry.register("deferred_bookings", "Overdue bookings left for later scans", deferred);

    let planned = Family::<Labels<1>, Gauge>::default();
    planned.get_or_create(&[("action", "delete")]).set(backlog.planned.deletes as i64);
    planned.get_or_create(&[("action", "expire")]).set(backlog.planned.expiries as i64);
    registry.register("planned_actions", "What a dry run would do now", planned);

    let live = ConstGauge::new(backlog.live_groups as i64);
    registry.register("live_groups", "Healthy live runs", live);

    let stuck_for = backlog.stuck_since.map_or(0, |since| elapsed(since, now).as_secs());
    let help = "How long the oldest stuck resource has been terminating";
    registry.register("oldest_stuck_age_seconds", help, ConstGauge::new(stuck_for as f64));
}
