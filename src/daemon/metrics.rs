//! Prometheus metrics. Every label has a small fixed set of values, and every series exists from
//! the start, so that an alert can see its first increase. `docs/monitoring.md` lists them.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use strum::{IntoEnumIterator, VariantNames};

use super::board::ScanKind;
use crate::backend;
use crate::model::Kind;
use crate::plan::{Reason, elapsed};
use crate::report::{Report, Status};

type Labels<const N: usize> = [(&'static str, &'static str); N];
type Seconds = Gauge<f64, AtomicU64>;

const COUNTED: [Status; 4] = [Status::Gone, Status::Blocked, Status::Superseded, Status::Failed];
const COUNTED_EXPIRIES: [Status; 3] = [Status::Expired, Status::Superseded, Status::Failed];

pub(super) struct Metrics {
    registry: Registry,
    scans: Family<Labels<2>, Counter>,
    duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    last_success: Family<Labels<1>, Seconds>,
    actions: Family<Labels<2>, Counter>,
    backend_errors: Family<Labels<1>, Counter>,
    backlog: Family<Labels<1>, Gauge>,
    live: Gauge,
    oldest_stuck: Seconds,
}

impl Metrics {
    pub fn new(apply: bool) -> Self {
        let mut metrics = Self {
            registry: Registry::default(),
            scans: Family::default(),
            duration: Family::new_with_constructor(|| {
                Histogram::new([0.05, 0.25, 1.0, 5.0, 20.0, 60.0, 300.0])
            }),
            last_success: Family::default(),
            actions: Family::default(),
            backend_errors: Family::default(),
            backlog: Family::default(),
            live: Gauge::default(),
            oldest_stuck: Gauge::default(),
        };
        metrics.registry = metrics.registry(apply);
        metrics.start_at_zero();
        metrics
    }

    fn registry(&self, apply: bool) -> Registry {
        let build = Family::<Labels<2>, Gauge>::default();
        build
            .get_or_create(&[
                ("version", env!("CARGO_PKG_VERSION")),
                ("dry_run", if apply { "false" } else { "true" }),
            ])
            .set(1);
        let mut registry = Registry::with_prefix("oc_watchdog");
        registry.register("build_info", "The version, and whether this is a dry run", build);
        registry.register("scans", "Scans that ended, by result", self.scans.clone());
        registry.register("scan_duration_seconds", "How long scans took", self.duration.clone());
        registry.register(
            "scan_last_success_timestamp_seconds",
            "When a scan last ran to its end",
            self.last_success.clone(),
        );
        registry.register(
            "actions",
            "Expiries and deletes, each counted once, when its outcome is known",
            self.actions.clone(),
        );
        registry.register(
            "backend_errors",
            "Reads and journal writes that failed",
            self.backend_errors.clone(),
        );
        registry.register(
            "backlog_groups",
            "Groups that have something held, by reason",
            self.backlog.clone(),
        );
        registry.register("live_groups", "Healthy live groups", self.live.clone());
        registry.register(
            "oldest_stuck_age_seconds",
            "How long the oldest stuck resource has been terminating",
            self.oldest_stuck.clone(),
        );
        registry
    }

    fn start_at_zero(&self) {
        for scan in [ScanKind::Bookings, ScanKind::Infra].map(|kind| ("scan", kind.into())) {
            ["success", "failure"]
                .into_iter()
                .for_each(|result| drop(self.scans.get_or_create(&[scan, ("result", result)])));
            drop(self.last_success.get_or_create(&[scan]));
        }
        for kind in Kind::iter().filter(|kind| *kind != Kind::Claim) {
            COUNTED.into_iter().for_each(|status| drop(self.action(kind.into(), status)));
        }
        COUNTED_EXPIRIES.into_iter().for_each(|status| drop(self.action("booking", status)));
        for backend in backend::Backend::VARIANTS {
            drop(self.backend_errors.get_or_create(&[("backend", backend)]));
        }
    }

    fn action(&self, kind: &'static str, status: Status) -> Counter {
        self.actions.get_or_create(&[("kind", kind), ("outcome", status.into())]).clone()
    }

    pub fn scanned(&self, kind: ScanKind, report: &Report, took: Duration, now: Timestamp) {
        let scan = ("scan", kind.into());
        self.scans
            .get_or_create(&[
                scan,
                ("result", if report.succeeded() { "success" } else { "failure" }),
            ])
            .inc();
        self.duration.get_or_create(&[scan]).observe(took.as_secs_f64());
        if report.complete {
            self.last_success.get_or_create(&[scan]).set(now.as_second() as f64);
        }
        for (_, line) in
            report.lines().filter(|(_, line)| line.is_news && COUNTED.contains(&line.status))
        {
            self.action(line.id.kind.into(), line.status).inc();
        }
        for (_, line) in
            report.expiries().filter(|(_, line)| COUNTED_EXPIRIES.contains(&line.status))
        {
            self.action("booking", line.status).inc();
        }
        self.backends_failed(&report.errors);
    }

    pub fn backends_failed(&self, errors: &[backend::Error]) {
        for error in errors {
            self.backend_errors.get_or_create(&[("backend", error.backend.label())]).inc();
        }
    }

    pub fn render(&self, view: &Report, now: Timestamp) -> String {
        for reason in Reason::VARIANTS {
            self.backlog.get_or_create(&[("reason", reason)]).set(0);
        }
        let mut oldest = Duration::ZERO;
        for reasons in view.groups.values().map(|group| group.reasons()) {
            for code in reasons.iter().map(Reason::code).collect::<std::collections::BTreeSet<_>>()
            {
                self.backlog.get_or_create(&[("reason", code)]).inc();
            }
            for reason in reasons {
                if let Reason::Stuck { since, .. } = reason {
                    oldest = oldest.max(elapsed(since, now));
                }
            }
        }
        self.oldest_stuck.set(oldest.as_secs() as f64);
        self.live.set(view.live.len() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to a string cannot fail");
        text
    }
}
