//! What becomes of each resource of a group, and in which order.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::deadline::{Warning, latest_end};
use super::markers::{marker_hold, namespace_marker_holds};
use super::released::{Released, is_among};
use super::retry::Retry;
use super::wait::Wait;
use crate::model::journal::{Authority, Unsettled};
use crate::model::{
    Attribution, Blocker, Detail, Kind, Place, Probe, Reach, RecordKind, Replication, Resource,
    ResourceId, Volume,
};
use crate::plan::{
    Deadline, Hosting, Observed, Pauses, Policy, Reason, Retention, Verdict, elapsed,
};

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
    /// When it may be deleted. `None` while a hold without an end stands, and once it has been.
    pub due_at: Option<Timestamp>,
    /// Whether it may be deleted only after the run's buckets were checked for writes.
    pub checks_writes: bool,
    pub retry: Retry,
}

/// What a group's resources are decided under.
pub struct Terms<'a> {
    pub seen: &'a Observed,
    pub verdict: &'a Verdict,
    /// Why the verdict protects the resources, if it does.
    pub verdict_hold: Option<Reason>,
    /// Whether its Target was deleted so lately that Admiralty may still serve its node.
    pub awaits_agent: bool,
    pub authority: Authority,
    pub released: &'a [Released<'a>],
    pub keep_order: Option<Reason>,
    /// `None` for a group that is not Finished.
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
    /// Why this authority may not tear down a group with that verdict.
    pub fn refusal(self, verdict: &Verdict) -> Option<Reason> {
        match (self, verdict) {
            (Self::Operator, Verdict::Unknown(_) | Verdict::Live { stale: true, .. }) => None,
            _ => verdict.hold(),
        }
    }
}

/// One step for each resource, in the order of teardown, and the deadlines to store.
pub fn steps(terms: &Terms<'_>) -> (Vec<Step>, Vec<Deadline>) {
    let planner = Planner { resources: &terms.seen.resources, terms };
    let mut resources = Vec::from_iter(planner.resources);
    resources.sort_by(|a, b| order(a).cmp(&order(b)));
    let mut deadlines = Vec::new();
    let step = |resource: &Resource| {
        let mut fate = planner.fate(resource);
        deadlines
            .extend(fate.deadline.take().filter(|_| resource.kind().place() != Place::Namespace));
        let (decision, due_at) = fate.decide(terms.now);
        let (checks_writes, retry) = (planner.checks_writes(resource), planner.retry(resource));
        Step { resource: resource.clone(), decision, due_at, checks_writes, retry }
    };
    (resources.into_iter().map(step).collect(), deadlines)
}

/// Proxy pods go while Admiralty's agent still has their Target. One that would be replaced goes
/// just after its namespace, in which nothing can then be created.
fn order(resource: &Resource) -> impl Ord {
    let is_first = matches!(resource.detail, Detail::ProxyPod { is_replaced: false, .. });
    (!is_first, &resource.id)
}

/// All that stands between a resource and its delete.
#[derive(Default)]
struct Fate {
    /// The first is the one that is shown.
    holds: Vec<Reason>,
    /// Why the watchdog sends no delete even with nothing to hold it.
    instead: Option<Reason>,
    /// The deadline to store.
    deadline: Option<Deadline>,
}

impl Fate {
    fn held(holds: impl IntoIterator<Item = Reason>) -> Self {
        Self { holds: holds.into_iter().collect(), ..Self::default() }
    }

    fn waiting(reason: Reason) -> Self {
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

struct Planner<'a> {
    resources: &'a [Resource],
    terms: &'a Terms<'a>,
}

impl Planner<'_> {
    fn fate(&self, resource: &Resource) -> Fate {
        let Terms { verdict, authority, keep_order, .. } = self.terms;
        if !resource.owned && !resource.is_claimed_volume() {
            return Fate::held([Reason::LookAlike]);
        }

        if authority.refusal(verdict).is_some() {
            return Fate::held(keep_order.iter().chain(&self.terms.verdict_hold).cloned());
        }
        // Unsticking acts on what is Terminating already; everything else is deleted only once.
        let unsticks = matches!(resource.detail, Detail::Finalizer { .. } | Detail::Pod { .. });
        if let Some(since) = resource.deleting_since.filter(|_| !unsticks) {
            return Fate::waiting(self.terminating(resource, since));
        }
        let mut fate = self.fate_by_kind(resource);
        fate.holds.splice(..0, self.operators_holds(resource).chain(self.runs_holds(resource)));
        self.add_warning(resource, &mut fate);
        if fate.holds.is_empty() && fate.instead.is_none() {
            fate.holds.extend(self.delay(resource));
        }
        fate
    }

    /// What is inside the namespace shares the namespace's deadline. Nothing is warned about once
    /// its delete has been sent.
    fn add_warning(&self, resource: &Resource, fate: &mut Fate) {
        let Terms { seen, released, reviewed, periods, pauses, now, .. } = *self.terms;
        let subject = match resource.kind().place() {
            Place::Namespace => seen.namespace().filter(|_| seen.has_standing_namespace()),
            Place::Cluster | Place::Minio => Some(resource),
        };
        let Some(subject) = subject.filter(|_| !fate.is_deleted()) else { return };
        let kinds = self.retained_as(subject);
        let is_data = kinds.iter().any(|kind| kind.is_data());
        let releases =
            released.iter().filter(|it| it.covers(subject, seen) && (it.now || !is_data));
        let Some(&of) = kinds.iter().max_by_key(|kind| periods.of(**kind)) else { return };
        let warning = Warning {
            resource: &subject.id,
            stored: self.terms.deadlines,
            retention: periods.of(of),
            released_at: releases.map(|release| release.at).max(),
            is_backdated: self.terms.is_backdated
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
        let marked = self.of(Kind::Namespace).chain([resource]);
        let markers = marked.filter_map(|marked| marker_hold(marked, self.terms.now));
        self.terms.keep_order.clone().into_iter().chain(markers)
    }

    /// Why the run may still need the resource. A release overrules that for what it covers, but
    /// it lapses with a new pod, so it too needs to have seen the pods.
    fn runs_holds(&self, resource: &Resource) -> Vec<Reason> {
        let Terms { seen, verdict_hold, wait, .. } = self.terms;
        match (self.is_released(resource), &seen.activity.pod) {
            (true, Probe::Failed(cause)) => vec![Reason::LifeUnchecked(cause.clone())],
            (true, _) => Vec::new(),
            // A release does not cover a volume that is not the group's, which has its own reason.
            (false, _) if !resource.owned && !self.terms.released.is_empty() => Vec::new(),
            (false, _) => {
                let waits = wait.iter().flat_map(|wait| wait.group_holds(seen));
                verdict_hold.iter().cloned().chain(waits).collect()
            }
        }
    }

    /// What can still stop the delete of a resource that is due. None of it moves the deadline.
    fn delay(&self, resource: &Resource) -> Option<Reason> {
        let Terms { seen, reviewed, backs_off, now, .. } = *self.terms;
        let is_ready = resource.detail == Detail::Node { ready: true };
        let is_new = reviewed.is_some_and(|reviewed| !is_among(resource, seen, reviewed));
        let failure = self.retry(resource).last_failure;
        (is_ready.then_some(Reason::NodeReady))
            .or(failure.filter(|failure| backs_off && Some(now) < failure.until()))
            .or(resource.unreadable.clone().map(Reason::ReadFailed))
            .or_else(|| self.unseen_writes().filter(|_| self.checks_writes(resource)))
            .or(is_new.then_some(Reason::NotInPlan))
    }

    fn retry(&self, resource: &Resource) -> Retry {
        Retry::of(&resource.id, self.terms.unsettled, self.terms.now)
    }

    fn release_of(&self, resource: &Resource) -> Option<&Released<'_>> {
        self.terms.released.iter().find(|released| released.covers(resource, self.terms.seen))
    }

    fn is_released(&self, resource: &Resource) -> bool {
        self.release_of(resource).is_some()
    }

    /// Released data waits as its group does, or from the release where the group has no clock.
    fn wait_of(&self, resource: &Resource) -> Option<Wait<'_>> {
        let Terms { wait, periods, pauses, now, .. } = *self.terms;
        let Some(released) = self.release_of(resource) else { return wait.copied() };
        let from_the_release = || {
            let (clock, periods) = released.clock(periods);
            Wait::new(clock, periods, pauses, now)
        };
        (!released.now).then(|| wait.copied().unwrap_or_else(from_the_release).for_data_only())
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
            | Kind::Binding
            | Kind::Finalizer
            | Kind::Pod => match self.terms.seen.namespace_holds_data() {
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

    fn fate_by_kind(&self, resource: &Resource) -> Fate {
        match resource.kind() {
            Kind::Target | Kind::Namespace => Fate {
                instead: self.proxy_pod_ahead(),
                ..Fate::held(self.namespace_holds(resource))
            },
            Kind::Source | Kind::Binding => Fate::held(self.namespace_holds(resource)),
            Kind::Secret | Kind::Claim => self.following_namespace(Reason::WithNamespace),
            Kind::Finalizer | Kind::Pod => match resource.detail {
                Detail::ProxyPod { may_delete: true, is_replaced } => Fate {
                    instead: self.proxy_pod_ahead().filter(|_| is_replaced),
                    ..Fate::held(self.namespace_holds(resource))
                },
                Detail::ProxyPod { may_delete: false, .. } | Detail::None => {
                    self.following_namespace(Reason::WithNamespace)
                }
                _ => self.unstick(resource),
            },
            Kind::Node => self.node(resource),
            Kind::Volume => match resource.volume() {
                Some(volume) => self.volume(resource, volume),
                None => Fate::held([Reason::ForeignVolume]),
            },
            Kind::Account | Kind::Bucket => {
                let holds = [
                    self.storage_hold(resource),
                    self.retained(resource),
                    replication_hold(resource),
                ];
                Fate::held(holds.into_iter().flatten())
            }
        }
    }

    fn of(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(move |resource| resource.is(kind))
    }

    fn terminating(&self, resource: &Resource, since: Timestamp) -> Reason {
        if elapsed(since, self.terms.now) < self.terms.policy.stuck_after {
            return Reason::Terminating { since };
        }
        Reason::Stuck { since, blockers: resource.blockers() }
    }

    /// Of the resource's retention periods, the one that ends last.
    fn retained(&self, resource: &Resource) -> Option<Reason> {
        let (wait, kinds) = (self.wait_of(resource)?, self.retained_as(resource).iter());
        kinds.filter_map(|kind| wait.retained(*kind)).max_by_key(Reason::until)
    }

    /// A look into the group's buckets that did not show whether they are still written.
    fn unseen_writes(&self) -> Option<Reason> {
        match &self.terms.seen.activity.writes {
            Probe::Failed(cause) => Some(Reason::ReadFailed(cause.clone())),
            Probe::Found(writes) if writes.reach == Reach::CutShort => Some(Reason::Interrupted),
            Probe::Found(writes) if writes.reach == Reach::TooLarge => Some(Reason::TooLarge),
            Probe::NotMade if self.terms.was_too_large => Some(Reason::TooLarge),
            Probe::Found(_) | Probe::Nothing | Probe::NotMade => None,
        }
    }

    fn namespace_holds(&self, resource: &Resource) -> Vec<Reason> {
        let mut holds = namespace_marker_holds(self.resources, self.terms.now);
        holds.extend(self.retained(resource));
        holds
    }

    /// A proxy pod that has been deleted stays until Admiralty's agent has removed its delegate.
    /// An agent or a target cluster that is down is waited for until the pod counts as stuck.
    fn proxy_pod_ahead(&self) -> Option<Reason> {
        let Terms { policy, now, .. } = *self.terms;
        let is_going = |pod: &&Resource| {
            pod.is_proxy_pod()
                && pod.deleting_since.is_some_and(|since| elapsed(since, now) < policy.stuck_after)
        };
        let first = self.of(Kind::Pod).filter(is_going).map(|pod| &pod.id.name).min()?;
        Some(Reason::ProxyPodRemains(first.clone()))
    }

    /// Waits while the namespace is going, and stays for the namespace's reason while that stays.
    fn following_namespace(&self, waiting: Reason) -> Fate {
        let namespace = self.of(Kind::Namespace).next().map(|namespace| self.fate(namespace));
        Fate { instead: Some(waiting), ..namespace.unwrap_or_default() }
    }

    /// Admiralty creates a node again for as long as its Target exists, so the node follows that.
    /// It is Ready until the agent has restarted, which needs a person only if that does not come.
    fn node(&self, node: &Resource) -> Fate {
        let mut fate = Fate::held(self.retained(node));
        let mut targets: Vec<_> = self.of(Kind::Target).collect();
        targets.sort_by_key(|target| &target.id);
        for target in targets {
            let remains = Reason::TargetRemains(target.id.name.clone());
            let Fate { holds, instead, .. } = self.fate(target);
            let passed_on = |hold: Reason| {
                if hold.until().is_some() || hold.only_delays() { hold } else { remains.clone() }
            };
            fate.holds.extend(holds.into_iter().map(passed_on));
            fate.instead = fate.instead.or(instead.map(|_| remains));
        }
        if node.detail != (Detail::Node { ready: false }) {
            let is_going = |it: &Resource| it.deleting_since.is_some();
            let is_restarting = self.terms.awaits_agent || self.of(Kind::Namespace).any(is_going);
            let target = self.of(Kind::Target).map(|target| target.id.name.clone()).min();
            fate.instead = (target.map(Reason::TargetRemains))
                .or(is_restarting.then_some(Reason::AgentRestarting));
        }
        fate.holds.sort_by_key(|hold| Reverse(hold.until().unwrap_or(Timestamp::MAX)));
        fate
    }

    fn volume(&self, resource: &Resource, volume: &Volume) -> Fate {
        let claim =
            self.of(Kind::Claim).find(|claim| Some(&claim.id.name) == volume.claim.as_ref());
        let is_adopted =
            volume.was_made_for_claim && volume.retains_data && self.is_released(resource);
        // Removing the object before its provisioner has acted would leave the disk for ever.
        if let (None, Some(provisioner)) = (claim, &volume.erased_by) {
            return Fate::waiting(self.left_to(provisioner, resource, volume));
        }
        if !resource.owned && !is_adopted {
            return match claim.is_some() && !volume.retains_data {
                true => self.following_namespace(Reason::WithNamespace),
                false => Fate::held([Reason::ForeignVolume]),
            };
        }
        let waiting = Reason::ClaimRemains(volume.claim.clone().unwrap_or_default());
        let mut fate = match claim {
            Some(_) => self.following_namespace(waiting),
            None if !resource.owned && volume.released_since.is_none() => Fate::waiting(waiting),
            None => Fate::default(),
        };
        fate.holds.splice(..0, self.retained(resource));
        fate
    }

    fn left_to(&self, provisioner: &str, resource: &Resource, volume: &Volume) -> Reason {
        let Terms { policy, now, .. } = self.terms;
        // One that was never bound never becomes Released, so nobody is coming to erase it.
        let abandoned = resource.created_at.filter(|_| self.of(Kind::Namespace).next().is_none());
        match volume
            .released_since
            .or(abandoned)
            .filter(|since| elapsed(*since, *now) >= policy.stuck_after)
        {
            Some(since) => Reason::Stuck {
                since,
                blockers: vec![Blocker::Provisioner { name: provisioner.to_owned() }],
            },
            None => Reason::LeftToProvisioner(provisioner.to_owned()),
        }
    }

    fn storage_hold(&self, resource: &Resource) -> Option<Reason> {
        let Observed { hosting, records, .. } = self.terms.seen;
        // With no booking to say where the storage is, the operator's word stands in for one.
        let is_vouched_for = self.is_released(resource)
            && !records.has(RecordKind::Booking)
            && records.unreadable.is_empty();
        match hosting {
            Hosting::Here => None,
            Hosting::NotHere | Hosting::PeerUnknown if is_vouched_for => None,
            Hosting::NotHere => Some(Reason::NotHostedHere),
            Hosting::PeerUnknown => Some(Reason::PeerUnknown),
        }
    }

    fn unstick(&self, resource: &Resource) -> Fate {
        let Terms { policy, now, .. } = *self.terms;
        let since = self.of(Kind::Namespace).find_map(|namespace| namespace.deleting_since);
        let due = since.is_some_and(|since| policy.unsticks(since, now));
        let ours = match &resource.detail {
            Detail::Pod { node } => self.is_dead_virtual_node(node),
            _ => true,
        };
        match due && ours {
            true => Fate::held(namespace_marker_holds(self.resources, now)),
            false => Fate::waiting(Reason::WithNamespace),
        }
    }

    /// Named for the group, and either gone or listed as its own and not Ready.
    fn is_dead_virtual_node(&self, name: &str) -> bool {
        let mut listed =
            self.resources.iter().filter(|node| node.kind() == Kind::Node && node.id.name == name);
        Attribution::owner_after("admiralty-", name).as_ref() == Some(&self.terms.seen.id)
            && listed.all(|node| node.owned && node.detail == Detail::Node { ready: false })
    }
}

impl Policy {
    /// Whether a namespace that has been Terminating since then is due to be unstuck.
    pub fn unsticks(&self, since: Timestamp, now: Timestamp) -> bool {
        self.unstick_after.is_some_and(|delay| elapsed(since, now) >= delay)
    }
}

/// Emptying a replicated bucket could delete its replicas too.
fn replication_hold(bucket: &Resource) -> Option<Reason> {
    let Detail::Bucket { replication } = bucket.detail else { return None };
    Some(match replication? {
        Replication::Bucket => Reason::Replicated,
        Replication::Site => Reason::SiteReplicated(bucket.id.name.clone()),
    })
}
