//! What happens to each resource of a run, and in which order. This joins the other rules.

use jiff::Timestamp;

use super::deadline::{Warning, latest_end};
use super::markers::marker_hold;
use super::released::{Released, is_among};
use super::retry::Retry;
use super::wait::Wait;
use crate::model::journal::{Authority, Unsettled};
use crate::model::{Detail, Kind, Place, Probe, Reach, Resource, ResourceId};
use crate::plan::{Deadline, Observed, Pauses, Policy, Reason, Retention, Verdict, elapsed};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Delete,
    /// On its way out, or next in line behind something that is.
    Wait(Reason),
    Keep(Reason),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub resource: Resource,
    pub decision: Decision,
    /// When it may be deleted. `None` while something without an end protects it, and after it was
    /// deleted.
    pub due_at: Option<Timestamp>,
    /// Whether it may be deleted only after the run's buckets were checked for writes.
    pub checks_writes: bool,
    /// Whether its data is erased when it is deleted, so that its space is freed.
    pub is_erased: bool,
    pub retry: Retry,
}

/// What a run's resources are decided under.
pub struct Terms<'a> {
    pub seen: &'a Observed,
    pub verdict: &'a Verdict,
    /// Why the verdict protects the resources, if it does.
    pub verdict_hold: Option<Reason>,
    /// Whether its Target was deleted so lately that Admiralty may still serve its node.
    pub awaits_agent: bool,
    /// Whether the verdict forbids every delete.
    pub is_refused: bool,
    pub released: &'a [Released<'a>],
    pub keep_order: Option<Reason>,
    /// `None` for a run that is neither finished nor abandoned.
    pub wait: Option<&'a Wait<'a>>,
    pub periods: Retention,
    pub deadlines: &'a [Deadline],
    pub is_backdated: bool,
    pub pauses: &'a Pauses,
    /// What a saved plan allows, if there is one.
    pub reviewed: Option<&'a [ResourceId]>,
    pub unsettled: &'a [Unsettled],
    pub backs_off: bool,
    /// Whether a bucket was too large to list so recently that it is not tried again.
    pub was_too_large: bool,
    pub policy: &'a Policy,
    pub now: Timestamp,
}

impl Authority {
    /// Why this authority may not tear down a run with that verdict.
    pub fn refusal(self, verdict: &Verdict) -> Option<Reason> {
        match (self, verdict) {
            (Self::Operator, Verdict::Unknown(_) | Verdict::Live { stale: true, .. }) => None,
            _ => verdict.hold(),
        }
    }
}

/// One step for each resource, in the order of teardown, and the deadlines to store.
pub fn steps(terms: &Terms<'_>) -> (Vec<Step>, Vec<Deadline>) {
    let mut resources = Vec::from_iter(&terms.seen.resources);
    resources.sort_by(|a, b| order(a).cmp(&order(b)));
    let mut deadlines = Vec::new();
    let step = |resource: &Resource| {
        let mut fate = terms.fate(resource);
        deadlines
            .extend(fate.deadline.take().filter(|_| resource.kind().place() != Place::Namespace));
        let (decision, due_at) = fate.decide(terms.now);
        let (checks_writes, retry) = (terms.checks_writes(resource), terms.retry(resource));
        let is_erased = terms.policy.erases(resource);
        Step { resource: resource.clone(), decision, due_at, checks_writes, is_erased, retry }
    };
    (resources.into_iter().map(step).collect(), deadlines)
}

/// Proxy pods are deleted while Admiralty's agent still has their Target. One that its controller
/// would replace is deleted just after its namespace, in which nothing can then be created.
fn order(resource: &Resource) -> impl Ord {
    let is_first = matches!(resource.detail, Detail::ProxyPod { is_replaced: false, .. });
    (!is_first, &resource.id)
}

/// Everything that prevents a resource's delete.
#[derive(Default)]
pub(super) struct Fate {
    /// The first is the one that is shown.
    pub holds: Vec<Reason>,
    /// Why the watchdog sends no delete even if nothing protects the resource.
    pub instead: Option<Reason>,
    /// The deadline to store.
    pub deadline: Option<Deadline>,
}

impl Fate {
    pub(super) fn held(holds: impl IntoIterator<Item = Reason>) -> Self {
        Self { holds: holds.into_iter().collect(), ..Self::default() }
    }

    pub(super) fn waiting(reason: Reason) -> Self {
        Self { instead: Some(reason), ..Self::default() }
    }

    fn is_deleted(&self) -> bool {
        matches!(
            self.instead,
            Some(Reason::Terminating { .. } | Reason::Stuck { .. } | Reason::LeftToProvisioner(_))
        )
    }

    /// The decision, and the deadline.
    fn decide(self, now: Timestamp) -> (Decision, Option<Timestamp>) {
        let due_at = latest_end(now, &self.holds).filter(|_| !self.is_deleted());
        let decision = match (self.holds.into_iter().next(), self.instead) {
            (Some(hold), _) => Decision::Keep(hold),
            (None, Some(reason)) => Decision::Wait(reason),
            (None, None) => Decision::Delete,
        };
        (decision, due_at)
    }
}

impl Terms<'_> {
    pub(super) fn fate(&self, resource: &Resource) -> Fate {
        let Self { is_refused, keep_order, .. } = self;
        if !resource.owned && !resource.is_claimed_volume() {
            return Fate::held([Reason::LookAlike]);
        }

        if *is_refused {
            return Fate::held(keep_order.iter().chain(&self.verdict_hold).cloned());
        }
        // Unsticking acts on what is Terminating already; everything else is deleted only once.
        let unsticks = matches!(resource.detail, Detail::Finalizer { .. } | Detail::Pod { .. });
        if let Some(since) = resource.deleting_since.filter(|_| !unsticks) {
            return Fate::waiting(self.terminating(resource, since));
        }
        let mut fate = self.fate_by_kind(resource);
        fate.holds.splice(..0, self.runs_holds(resource));
        if !self.released.is_empty() {
            // A shared disk is why the release left the resource out, so that reason is shown.
            fate.holds.sort_by_key(|hold| !matches!(hold, Reason::SharedDisk { .. }));
        }
        fate.holds.splice(..0, self.operators_holds(resource));
        self.add_warning(resource, &mut fate);
        if fate.holds.is_empty() && fate.instead.is_none() {
            fate.holds.extend(self.delay(resource));
        }
        fate
    }

    /// What is inside the namespace shares the namespace's deadline. Nothing is warned about once
    /// its delete has been sent.
    fn add_warning(&self, resource: &Resource, fate: &mut Fate) {
        let Self { seen, released, reviewed, periods, pauses, now, .. } = *self;
        let subject = match resource.kind().place() {
            Place::Namespace => seen.namespace().filter(|_| seen.has_remaining_namespace()),
            Place::Cluster | Place::Minio => Some(resource),
        };
        let Some(subject) = subject.filter(|_| !fate.is_deleted()) else { return };
        let kinds = self.retained_as(subject);
        let is_data = kinds.iter().any(|kind| kind.is_data());
        let is_erased_by_us = self.policy.erases_by_patch(subject);
        let releases = (released.iter())
            .filter(|it| it.covers(subject, seen) && (it.now || !is_data))
            .filter(|it| it.erases_retained || !is_erased_by_us);
        let Some(&of) = kinds.iter().max_by_key(|kind| periods.of(**kind)) else { return };
        let warning = Warning {
            location: subject.id.backend(),
            resource: self.policy.deadline_key(subject),
            stored: self.deadlines,
            retention: self.wait_of(subject).map_or(periods, |wait| wait.periods).of(of),
            released_at: releases.map(|release| release.at).max(),
            is_backdated: self.is_backdated
                && reviewed.is_none_or(|reviewed| is_among(subject, seen, reviewed)),
            pauses,
            now,
        };
        let is_unread =
            |hold: &Reason| matches!(hold, Reason::ReadFailed(_) | Reason::LifeUnchecked(_));
        let was_read = resource.unreadable.is_none() && !fate.holds.iter().any(is_unread);
        let until;
        (until, fate.deadline) = warning.apply(&fate.holds, was_read);
        if let Some(until) = until {
            fate.holds.retain(|hold| !matches!(hold, Reason::Retained { .. }));
            // No warning is stored for what cannot be read, so it must not seem to be only waiting.
            fate.holds.extend(resource.unreadable.clone().map(Reason::ReadFailed));
            fate.holds.push(Reason::Retained { of, until, is_warning: true });
        }
    }

    /// A keep order, and markers on the namespace or on the resource itself.
    fn operators_holds<'r>(&'r self, resource: &'r Resource) -> impl Iterator<Item = Reason> {
        let marked = self.seen.own(Kind::Namespace).chain([resource]);
        let markers = marked.filter_map(|marked| marker_hold(marked, self.now));
        self.keep_order.clone().into_iter().chain(markers)
    }

    /// Why the run may still need the resource. A release overrules that for what it covers, but
    /// it lapses with a new pod, so it too needs to have seen the pods.
    fn runs_holds(&self, resource: &Resource) -> Vec<Reason> {
        let Self { seen, verdict_hold, wait, .. } = self;
        match (self.is_released(resource), &seen.activity.pod) {
            (true, Probe::Failed(cause)) => vec![Reason::LifeUnchecked(cause.clone())],
            (true, _) => Vec::new(),
            // A release does not cover a volume that is not the run's, which has its own reason.
            (false, _) if !resource.owned && wait.is_none() => Vec::new(),
            (false, _) => match wait {
                Some(wait) => wait.group_holds(seen).collect(),
                None => verdict_hold.iter().cloned().collect(),
            },
        }
    }

    /// What can still stop the delete of a resource that is due. None of it moves the deadline.
    fn delay(&self, resource: &Resource) -> Option<Reason> {
        let Self { seen, reviewed, backs_off, now, .. } = *self;
        let is_ready = resource.is(Kind::Node) && resource.detail != Detail::Node { ready: false };
        let is_new = reviewed.is_some_and(|reviewed| !is_among(resource, seen, reviewed));
        let failure = self.retry(resource).last_failure;
        (is_ready.then_some(Reason::NodeReady))
            .or(failure.filter(|failure| backs_off && Some(now) < failure.until()))
            .or(resource.unreadable.clone().map(Reason::ReadFailed))
            .or_else(|| self.unseen_writes().filter(|_| self.checks_writes(resource)))
            .or(is_new.then_some(Reason::NotInPlan))
    }

    fn retry(&self, resource: &Resource) -> Retry {
        Retry::of(&resource.id, self.unsettled, self.now)
    }

    fn release_of(&self, resource: &Resource) -> Option<&Released<'_>> {
        self.released.iter().find(|released| released.covers(resource, self.seen))
    }

    pub(super) fn is_released(&self, resource: &Resource) -> bool {
        self.release_of(resource).is_some()
    }

    /// Released data keeps its run's deadline. If the run is not finished, its retention period
    /// starts at the release.
    fn wait_of(&self, resource: &Resource) -> Option<Wait<'_>> {
        let Self { wait, periods, pauses, now, .. } = *self;
        let Some(released) = self.release_of(resource) else { return wait.copied() };
        let from_the_release = || {
            let (clock, periods) = released.clock(periods);
            Wait::new(clock, periods, pauses, now)
        };
        let of_run = wait.copied().filter(|_| self.verdict.is_finished());
        (!released.now).then(|| of_run.unwrap_or_else(from_the_release).for_data_only())
    }

    /// The kinds whose retention periods the resource waits for.
    fn retained_as(&self, resource: &Resource) -> &'static [Kind] {
        match resource.kind() {
            Kind::Volume => &[Kind::Volume],
            Kind::Account => &[Kind::Account],
            Kind::Bucket => &[Kind::Bucket],
            Kind::Node => &[Kind::Namespace],
            Kind::Secret
            | Kind::Target
            | Kind::Source
            | Kind::Namespace
            | Kind::Claim
            | Kind::Snapshot
            | Kind::Binding
            | Kind::Finalizer
            | Kind::Pod => match self.seen.namespace_holds_data() {
                true => &[Kind::Namespace, Kind::Volume],
                false => &[Kind::Namespace],
            },
        }
    }

    /// Whether it has a retention period, which a write to a bucket on this peer would start again.
    fn checks_writes(&self, resource: &Resource) -> bool {
        let has_period = |wait: Wait<'_>| {
            self.retained_as(resource).iter().any(|it| !wait.period(*it).is_zero())
        };
        self.wait_of(resource).is_some_and(has_period)
            && self.storage_hold(resource) != Some(Reason::NotHostedHere)
    }

    fn terminating(&self, resource: &Resource, since: Timestamp) -> Reason {
        if elapsed(since, self.now) < self.policy.stuck_after {
            return Reason::Terminating { since };
        }
        Reason::Stuck { since, blockers: resource.blockers() }
    }

    /// Of the resource's retention periods, the one that ends last.
    pub(super) fn retained(&self, resource: &Resource) -> Option<Reason> {
        let (wait, kinds) = (self.wait_of(resource)?, self.retained_as(resource).iter());
        kinds.filter_map(|kind| wait.retained(*kind)).max_by_key(Reason::until)
    }

    /// A look into the run's buckets that did not show whether they are still written.
    fn unseen_writes(&self) -> Option<Reason> {
        match &self.seen.activity.writes {
            Probe::Failed(cause) => Some(Reason::ReadFailed(cause.clone())),
            Probe::Found(writes) if writes.reach == Reach::CutShort => Some(Reason::Interrupted),
            Probe::Found(writes) if writes.reach == Reach::TooLarge => Some(Reason::TooLarge),
            Probe::NotMade if self.was_too_large => Some(Reason::TooLarge),
            Probe::Found(_) | Probe::Nothing | Probe::NotMade => None,
        }
    }
}
