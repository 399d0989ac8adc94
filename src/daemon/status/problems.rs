//! What is wrong with the watchdog itself, in plain words and worst first.

use serde::Serialize;

use super::scan_kind::ScanKind;
use super::state::{DaemonState, LastScan};
use crate::backend::Fault;
use crate::model::text::counted;

const DOCTOR: &str = "oc-watchdog doctor";

#[derive(Serialize)]
pub struct Problem {
    pub summary: String,
    /// The errors behind it, as they were given.
    pub details: Vec<String>,
    pub advice: &'static str,
    pub command: Option<&'static str>,
}

pub fn problems(state: &DaemonState) -> Vec<Problem> {
    let hang = state.is_hung().then(|| Problem {
        summary: "A scan has hung".to_owned(),
        details: Vec::new(),
        advice: "Restart the watchdog. Under systemd or Kubernetes, that happens automatically.",
        command: None,
    });
    let outage = state.outage().map(|error| Problem {
        summary: format!("Not ready: {} cannot be read", error.backend),
        details: vec![error.to_string()],
        advice: "Until it is back, nothing is expired or deleted. To find the cause:",
        command: Some(DOCTOR),
    });
    let servers = state.server_errors.iter().map(|error| Problem {
        summary: format!("The storage server “{}” cannot be read", error.backend),
        details: vec![error.to_string()],
        advice: "Until it is back, the watchdog deletes nothing of any run that may have a bucket on this site. To find the cause:",
        command: Some(DOCTOR),
    });
    // An outage fails every scan, and is one problem.
    let scans =
        failed_scans(state).filter(|_| state.outage().is_none() && state.server_errors.is_empty());
    let others = wrong_settings(state).into_iter().chain(many_expired(state));
    hang.into_iter().chain(outage).chain(servers).chain(scans).chain(others).collect()
}

pub fn many_expired(state: &DaemonState) -> Option<Problem> {
    let runs = counted(state.expiries.too_many(state.site_time())?, "run");
    Some(Problem {
        summary: format!(
            "The scheduler may be down: bookings of {runs} expired within ten minutes"
        ),
        details: Vec::new(),
        advice: "They did not start at their time. Check OpenCloud's scheduler. To see which they are:",
        command: Some("oc-watchdog history --since 1h"),
    })
}

/// The one thing to know. A pause always leads it.
pub fn headline(state: &DaemonState) -> String {
    let pause = state.pauses.last().map(|pause| format!("Paused {}", pause.signature()));
    let problem = problems(state).into_iter().next().map(|problem| problem.summary);
    match (pause, problem) {
        (Some(pause), Some(problem)) => format!("{pause}. {problem}"),
        (Some(only), None) | (None, Some(only)) => only,
        (None, None) => site_summary(state),
    }
}

/// The status of the runs, apart from any problem of the watchdog itself.
fn site_summary(state: &DaemonState) -> String {
    if !state.has_totals() {
        return "Scanning for the first time".to_owned();
    }
    match state.backlog.attention.groups {
        0 if !state.pauses.is_empty() => "Nothing else needs attention".to_owned(),
        0 => format!("All is well: {}", counted(state.backlog.live_groups, "live run")),
        1 => "1 run needs attention".to_owned(),
        count => format!("{count} runs need attention"),
    }
}

/// Why the last scan of either kind failed, or `None` if neither did.
pub fn scan_failure(state: &DaemonState) -> Option<String> {
    let problem = failed_scans(state).next()?;
    Some(problem.details.into_iter().next().unwrap_or(problem.summary))
}

fn failed_scans(state: &DaemonState) -> impl Iterator<Item = Problem> {
    state.workers.iter().filter_map(|(kind, worker)| failed_scan(*kind, worker.last.as_ref()?))
}

/// A failed step is not among these, since it is listed with its run.
fn failed_scan(kind: ScanKind, last: &LastScan) -> Option<Problem> {
    let (cause, details, advice, command) = match last.errors.first() {
        _ if last.panicked => (
            "it crashed".to_owned(),
            Vec::new(),
            "This is a bug in the watchdog, and its log says where. The next scan runs as usual.",
            None,
        ),
        Some(error) if error.fault == Fault::Unbound => (
            "the settings name another database, cluster or MinIO server than before".to_owned(),
            vec![error.to_string()],
            "Nothing is deleted until that is corrected or confirmed. To check it:",
            Some(DOCTOR),
        ),
        Some(error) => (
            format!("a call to {} failed", error.backend),
            last.errors.iter().take(3).map(ToString::to_string).collect(),
            "Nothing that depends on that call is deleted. To find the cause:",
            Some(DOCTOR),
        ),
        None if !last.complete => (
            "it was stopped before its end".to_owned(),
            last.warnings.clone(),
            "If this happens again, raise limits.scan_timeout. To look for a slow server:",
            Some(DOCTOR),
        ),
        None => return None,
    };
    Some(Problem { summary: format!("The {kind} scan failed: {cause}"), details, advice, command })
}

fn wrong_settings(state: &DaemonState) -> Option<Problem> {
    let (summary, advice) = if state.is_waiting_for_settings() {
        (
            "Idle: the settings are wrong",
            "Nothing is scanned. The watchdog starts by itself once they are corrected. To check them:",
        )
    } else {
        (
            "The new settings are wrong, so the old ones are still in use",
            "Correct them and reload again. A restart would fail on them. To check them:",
        )
    };
    (!state.wrong_settings.is_empty()).then(|| Problem {
        summary: summary.to_owned(),
        details: state.wrong_settings.clone(),
        advice,
        command: Some("oc-watchdog config"),
    })
}
