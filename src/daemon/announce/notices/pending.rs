//! Computes the notifications to send: all current conditions, minus those that were already sent.
//! Nothing is queued, so a notification that the webhook refuses is sent again for as long as it is
//! true, and no longer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::notice::{Notice, Topic};
use super::sent::{Mark, OF_SITE, SentNotices};
use crate::daemon::announce::changes::topic;
use crate::daemon::status::problems::{many_expired, problems, scan_failure};

use crate::daemon::status::state::DaemonState;
use crate::model::text::counted;
use crate::model::{GroupId, Kind};
use crate::plan::{Reason, after, before, elapsed};
use crate::report::{Group, Line};

/// Scans are failing once this many have, or one has and none has worked since for that long.
const FAILING_AFTER: (u32, Duration) = (3, Duration::from_mins(10));
/// Settings that are wrong for less than this are probably still being written.
const IDLE_AFTER: Duration = Duration::from_secs(30);
/// A condition that returns within this time of its end is not sent again.
const SAME_IF_BACK_WITHIN: Duration = Duration::from_hours(24);

/// Where there is no digest, more runs that need attention for the same reason are sent this often.
const ATTENTION_EVERY: Duration = Duration::from_hours(12);
/// A notice names at most this many runs that need attention.
const NAMED_RUNS: usize = 100;

/// The settings for when notifications are sent.
#[derive(Clone, Copy)]
pub(super) struct Timing {
    /// `notify.ahead`. With zero, no deadline is announced and there is no digest.
    pub ahead: Duration,
    /// How long it takes to be sure that an outage has ended, or that it will not end by itself.
    pub alert_delay: Duration,
}

/// Since when things have been wrong, as this process has seen them.
#[derive(Default)]
pub(super) struct OngoingProblems {
    scans: Option<FailedScans>,
    /// Since when each [`topic`] has had runs that no notice has covered.
    reasons: BTreeMap<&'static str, Timestamp>,
}

/// One outage: failures with less than [`Timing::alert_delay`] between them.
struct FailedScans {
    count: u32,
    first: Timestamp,
    last: Timestamp,
    cause: String,
}

#[derive(Default)]
pub(super) struct PendingNotices {
    pub notices: Vec<Notice>,
    /// What to record as sent, once the webhook has accepted them.
    pub marks: Vec<Mark>,
    /// When a digest is due: the time since which it counts what was done.
    pub digest_since: Option<Timestamp>,
}

impl OngoingProblems {
    /// Notes the state at the end of a scan, which has `failed` or not, or at any other time.
    pub fn note(
        &mut self,
        state: &DaemonState,
        failed: bool,
        alert_delay: Duration,
        now: Timestamp,
    ) {
        let is_halted = state.is_hung() || state.is_waiting_for_settings();
        let cause = match problems(state).into_iter().next().filter(|_| is_halted) {
            Some(problem) => Some(
                [problem.summary].into_iter().chain(problem.details).collect::<Vec<_>>().join("; "),
            ),
            None => scan_failure(state),
        };
        self.scans.take_if(|scans| cause.is_none() && elapsed(scans.last, now) > alert_delay);
        if let Some(cause) = cause {
            let (count, first) =
                self.scans.as_ref().map_or((0, now), |scans| (scans.count, scans.first));
            let has_given_up = is_halted && elapsed(first, now) >= IDLE_AFTER;
            let count =
                if has_given_up { FAILING_AFTER.0 } else { count.saturating_add(failed.into()) };
            self.scans = Some(FailedScans { count, first, last: now, cause });
        }
    }
}

impl PendingNotices {
    pub fn is_empty(&self) -> bool {
        self.marks.is_empty()
    }

    pub fn gather(
        state: &DaemonState,
        ongoing: &mut OngoingProblems,
        sent: &mut SentNotices,
        timing: Timing,
        now: Timestamp,
    ) -> Self {
        sent.forget_expired(now);
        let mut round = Round {
            pending: Self::default(),
            sent,
            timing,
            now,
            next_digest: now,
            has_sent_a_digest: false,
        };
        round.pauses(state);
        round.scans(state, ongoing);
        round.many_expired(state);
        // A dry run stores no deadline and deletes nothing, so it has no deletion to announce.
        let has_deadlines = state.apply && !timing.ahead.is_zero();
        if has_deadlines {
            round.digest(state);
        }
        round.attention(state, ongoing);
        for (id, group) in state.runs.groups().filter(|(id, _)| id.can_own_resources()) {
            round.group(id, group, has_deadlines);
        }
        round.pending
    }
}

struct Round<'a> {
    pending: PendingNotices,
    sent: &'a mut SentNotices,
    timing: Timing,
    now: Timestamp,
    /// `now` if this round has the digest.
    next_digest: Timestamp,
    /// A site's first digest comes with its first scan, when no reason has had time to pass.
    has_sent_a_digest: bool,
}

impl Round<'_> {
    fn add(&mut self, notice: Notice, marks: impl IntoIterator<Item = Mark>) {
        self.pending.notices.push(notice);
        self.pending.marks.extend(marks);
    }

    fn pauses(&mut self, state: &DaemonState) {
        let key = |event: &str, pause| format!("{OF_SITE}{event}/{pause}");
        // A restore can bring back a pause that has ended. But another instance may also have sent
        // something that this one has not read yet, so only what was read after that counts.
        let is_known = |sent_at: Option<Timestamp>| sent_at < state.pauses_read_at;
        for pause in &state.pauses {
            let [paused, resumed] =
                ["paused", "resumed"].map(|it| self.sent.time(&key(it, &pause.id)));
            let is_forgotten = |sent_at| {
                let every =
                    Some(self.timing.ahead).filter(|it| !it.is_zero() && pause.until().is_none());
                every.is_some_and(|every| elapsed(sent_at, self.now) >= every)
            };
            let is_due = match paused < resumed {
                true => is_known(resumed),
                false => paused.is_none_or(is_forgotten),
            };
            if is_due {
                let notice =
                    Notice { until: pause.until(), ..Notice::of_order(Topic::Paused, pause) };
                self.add(notice, [(key("paused", &pause.id), self.now)]);
            }
        }
        let Some(resumed) = &state.resumed else { return };
        let [paused, ended] = ["paused", "resumed"].map(|event| key(event, &resumed.pause));
        if self.sent.time(&paused) > self.sent.time(&ended) && is_known(self.sent.time(&paused)) {
            let notice = match &resumed.by {
                Some(resume) => Notice::of_order(Topic::Resumed, resume),
                None => Notice::about_site(Topic::Resumed, Some(resumed.why)),
            };
            self.add(notice, [(ended, self.now)]);
        }
    }

    fn many_expired(&mut self, state: &DaemonState) {
        let mark = ("many_expired".to_owned(), after(self.now, SAME_IF_BACK_WITHIN));
        if let Some(problem) = many_expired(state).filter(|_| !self.sent.was_sent(&mark, self.now))
        {
            let notice = Notice::about_site(Topic::ManyExpired, Some(&problem.summary));
            self.add(Notice { command: problem.command.map(str::to_owned), ..notice }, [mark]);
        }
    }

    /// Any instance that still fails postpones the end, so that an instance that works does not
    /// announce a recovery.
    fn scans(&mut self, state: &DaemonState, ongoing: &OngoingProblems) {
        let [failing, recovered] =
            ["failing", "recovered"].map(|event| format!("{OF_SITE}{event}"));
        let is_open = self.sent.time(&failing) > self.sent.time(&recovered);
        match &ongoing.scans {
            Some(scans) => {
                let mark = (failing, after(scans.last, self.timing.alert_delay).max(self.now));
                let has_lasted = scans.count >= FAILING_AFTER.0
                    || elapsed(scans.first, scans.last) >= FAILING_AFTER.1;
                if is_open && !self.sent.was_sent(&mark, self.now) {
                    self.sent.mark([mark]);
                } else if !is_open && has_lasted {
                    let notice = Notice::about_site(Topic::ScansFailing, Some(&scans.cause));
                    self.add(
                        Notice { command: Some("oc-watchdog doctor".to_owned()), ..notice },
                        [mark],
                    );
                }
            }
            None if is_open && has_scanned(state) && self.sent.time(&failing) < Some(self.now) => {
                self.add(Notice::about_site(Topic::ScansRecovered, None), [(recovered, self.now)]);
            }
            None => {}
        }
    }

    /// One notice for all the runs that newly need attention for one reason. The first is sent once the
    /// reason has lasted, and later ones wait for the digest.
    fn attention(&mut self, state: &DaemonState, ongoing: &mut OngoingProblems) {
        let stops_the_clean_up = |reason: &Reason| match reason {
            Reason::InUse { .. } | Reason::Stuck { .. } => false,
            _ => reason.needs_attention() || *reason == Reason::CapReached,
        };
        let mut topics = BTreeMap::<_, (Reason, BTreeSet<_>)>::new();
        for (id, group) in state.runs.groups() {
            for reason in group.reasons().into_iter().filter(stops_the_clean_up) {
                topics.entry(topic(&reason)).or_insert((reason, BTreeSet::new())).1.insert(id);
            }
        }
        let (earlier, now) = (std::mem::take(&mut ongoing.reasons), self.now);
        for (topic, (reason, all)) in topics {
            // Which runs wait behind the cap changes with every scan, so they count as one.
            let is_of_site = reason == Reason::CapReached;
            let mark = |id: &GroupId| {
                let id = if is_of_site { "" } else { id.as_str() };
                (format!("attention/{topic}/{id}"), after(now, SAME_IF_BACK_WITHIN))
            };
            let new = Vec::from_iter(
                all.iter().copied().filter(|id| !self.sent.was_sent(&mark(id), now)),
            );
            if new.is_empty() {
                continue;
            }
            let since = earlier.get(topic).copied().unwrap_or(now);
            ongoing.reasons.insert(topic, since);
            let key = format!("reason/{topic}");
            let is_due =
                elapsed(since, now) >= self.timing.alert_delay && self.sent.time(&key).is_none();
            let joins_digest = self.pending.digest_since.is_some() && self.has_sent_a_digest;
            if !is_due && !joins_digest {
                continue;
            }
            let count = match all.len() - new.len() {
                0 => counted(new.len(), "run"),
                _ => format!("{}, {} in all", counted(new.len(), "more run"), all.len()),
            };
            let why = format!("{} ({count})", reason.title());
            let notice = Notice {
                command: Some(format!("oc-watchdog list --reason {}", reason.code())),
                groups: new.iter().take(NAMED_RUNS).copied().cloned().collect(),
                ..Notice::about_site(Topic::NeedsAttention, Some(&why))
            };
            let marks = BTreeSet::from_iter(new.into_iter().map(mark));
            self.add(notice, marks.into_iter().chain([(key, after(now, ATTENTION_EVERY))]));
        }
    }

    fn digest(&mut self, state: &DaemonState) {
        let (key, every) = (format!("{OF_SITE}digest"), self.timing.ahead / 2);
        let last = self.sent.time(&key);
        self.has_sent_a_digest = last.is_some();
        self.next_digest = last.map_or(self.now, |last| after(last, every).max(self.now));
        if self.next_digest == self.now && has_scanned(state) {
            self.pending.digest_since = Some(last.unwrap_or(before(self.now, every)));
            self.pending.marks.push((key, self.now));
        }
    }

    fn group(&mut self, id: &GroupId, group: &Group, has_deadlines: bool) {
        let mut endings =
            if has_deadlines { self.unannounced_deadlines(id, group) } else { Vec::new() };
        for (topic, code) in [(Topic::InUse, "in_use"), (Topic::Stuck, "stuck")] {
            let has_it = |line: &Line| line.reason.as_ref().is_some_and(|it| it.code() == code);
            let lines = Vec::from_iter(group.resources.iter().filter(|line| has_it(line)));
            let Some(reason) = lines.first().and_then(|line| line.reason.as_ref()) else {
                continue;
            };
            let mark = (format!("{code}/{id}"), after(self.now, SAME_IF_BACK_WITHIN));
            if !self.sent.was_sent(&mark, self.now) {
                // This notice gives the deadline too.
                let covered =
                    endings.extract_if(.., |(line, _)| has_it(line)).map(|(_, mark)| mark);
                self.add(
                    Notice::about_group(topic, id, group, reason, &lines),
                    Vec::from_iter(covered.chain([mark])),
                );
            }
        }

        let first = endings.iter().map(|(line, _)| *line).min_by_key(|line| line.due_at);
        let Some((due, reason)) = first.and_then(|line| line.due_at.zip(line.reason.as_ref()))
        else {
            return;
        };
        let cannot_wait = elapsed(self.next_digest, due) < self.timing.ahead / 2
            || endings.iter().any(|(line, _)| is_warned_data(line));
        if cannot_wait || self.pending.digest_since.is_some() {
            let (lines, marks): (Vec<_>, Vec<_>) = endings.into_iter().unzip();
            self.add(Notice::about_group(Topic::HoldEnding, id, group, reason, &lines), marks);
        }
    }

    /// The resources that are due within `notify.ahead`. The run's deadline and the data's are
    /// announced once each, even if they move. They are announced again for each keep or marker
    /// that is about to end, and for each new warning about data.
    fn unannounced_deadlines<'g>(
        &mut self,
        id: &GroupId,
        group: &'g Group,
    ) -> Vec<(&'g Line, Mark)> {
        let horizon = after(self.now, self.timing.ahead);
        let ending = |line: &'g Line| {
            let due = line.kept_until().filter(|due| *due <= horizon)?;
            let hold = match line.reason.as_ref()? {
                Reason::BackingOff { .. } => return None,
                kept @ (Reason::KeepOrder(_) | Reason::KeepMarker { .. })
                    if kept.until() == Some(due) =>
                {
                    format!("/{}", due.as_second())
                }
                _ if is_warned_data(line) => format!("/warning/{}", due.as_second() / 3600),
                hold => hold.until().map(|_| String::new())?,
            };
            // A scan may have read the cluster and not yet MinIO.
            let part = match line.id.kind {
                Kind::Account => "account",
                Kind::Bucket => "bucket",
                kind if kind.is_data() => "data",
                _ => "run",
            };
            let mark = (
                format!("ending/{id}/{part}{hold}"),
                after(due.max(self.now), self.timing.ahead / 2),
            );
            (!self.sent.was_sent(&mark, self.now)).then_some((line, mark))
        };
        group.resources.iter().filter_map(ending).collect()
    }
}

/// Whether this is data whose deadline has just come closer, as when its keep was cleared.
fn is_warned_data(line: &Line) -> bool {
    line.id.kind.is_data() && matches!(line.reason, Some(Reason::Retained { is_warning: true, .. }))
}

/// Whether both scans have run to their end in this process.
fn has_scanned(state: &DaemonState) -> bool {
    !state.workers.is_empty() && state.workers.values().all(|worker| worker.last_success.is_some())
}
