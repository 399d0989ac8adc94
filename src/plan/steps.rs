//! What becomes of each resource of a group, and in which order.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::markers::{marker_hold, namespace_marker_hold};
use super::{Backoff, Case, Hosting, Policy, Reason, Retention, Verdict, after, elapsed};
use crate::model::journal::Authority;
use crate::model::{
    Attribution, Blocker, Detail, Kind, Place, Probe, RecordKind, Replication, Resource,
    ResourceId, Volume,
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
}

/// What a group's resources are decided under.
pub(super) struct Terms<'a> {
    pub case: &'a Case,
    pub verdict: &'a Verdict,
    pub released: Released,
    pub keep_order: Option<Reason>,
    pub in_use: Option<Reason>,
    /// When retention began. `None` for a group that is not Finished, which has no retention.
    pub retained_since: Option<Timestamp>,
    /// What a saved plan allows, if there is one.
    pub reviewed: Option<&'a [ResourceId]>,
    pub backoff: &'a Backoff,
    pub policy: &'a Policy,
    pub now: Timestamp,
}

/// What an operator's word covers of the group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Released {
    Nothing,
    These(BTreeSet<ResourceId>),
    /// The preview of a release.
    Everything {
        with_volumes: bool,
    },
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

/// One step for each resource, in the order of teardown.
pub(super) fn steps(resources: &[Resource], terms: &Terms<'_>) -> Vec<Step> {
    let planner =
        Planner { resources, terms, retention: terms.policy.retention_for(&terms.case.records) };
    let mut steps: Vec<_> = (resources.iter())
        .map(|resource| Step { resource: resource.clone(), decision: planner.decide(resource) })
        .collect();
    steps.sort_by(|a, b| order(&a.resource).cmp(&order(&b.resource)));
    steps
}

/// Admiralty's agent reloads when a kubeconfig Secret changes but not when a Target goes, so each
/// Secret goes just before its Target; otherwise the agent would recreate the node. Proxy pods go
/// before both.
fn order(resource: &Resource) -> impl Ord {
    match &resource.detail {
        Detail::ProxyPod { .. } => (Kind::Secret, &resource.id.name, &resource.id),
        Detail::Secret { target } => (Kind::Target, target, &resource.id),
        _ => (resource.kind(), &resource.id.name, &resource.id),
    }
}

struct Planner<'a> {
    resources: &'a [Resource],
    terms: &'a Terms<'a>,
    retention: Retention,
}

impl Planner<'_> {
    fn decide(&self, resource: &Resource) -> Decision {
        let Terms { verdict, released, keep_order, .. } = self.terms;
        if !resource.owned && !resource.is_claimed_volume() {
            return Decision::Keep(Reason::LookAlike);
        }
        let authority =
            if *released == Released::Nothing { Authority::Verdict } else { Authority::Operator };
        if let Some(reason) = authority.refusal(verdict) {
            return Decision::Keep(keep_order.clone().unwrap_or(reason));
        }
        // Unsticking acts on what is Terminating already; everything else is deleted only once.
        let unsticks = matches!(resource.detail, Detail::Finalizer { .. } | Detail::Pod { .. });
        if let Some(since) = resource.deleting_since.filter(|_| !unsticks) {
            return Decision::Wait(self.terminating(resource, since));
        }
        if let Some(reason) = self.operators_hold(resource).or_else(|| self.runs_hold(resource)) {
            return Decision::Keep(reason);
        }
        match self.decide_by_kind(resource) {
            Decision::Delete => delete_unless(self.last_hold(resource)),
            other => other,
        }
    }

    /// A keep order, or a marker on the namespace or on the resource itself.
    fn operators_hold(&self, resource: &Resource) -> Option<Reason> {
        let marked = self.of(Kind::Namespace).chain([resource]);
        let mut markers = marked.filter_map(|marked| marker_hold(marked, self.terms.now));
        self.terms.keep_order.clone().or_else(|| markers.next())
    }

    /// Why the run may still need the resource. A release overrules that for what it covers, but
    /// it lapses with a new pod, so it too needs to have seen the pods.
    fn runs_hold(&self, resource: &Resource) -> Option<Reason> {
        let Terms { case, verdict, in_use, .. } = self.terms;
        match (self.is_released(resource), &case.activity.pod) {
            (true, Probe::Failed(cause)) => Some(Reason::LifeUnchecked(cause.clone())),
            (true, _) => None,
            // A release does not cover a volume that is not the group's, which has its own reason.
            (false, _) if !resource.owned && self.terms.released != Released::Nothing => None,
            (false, _) => verdict.hold().or_else(|| in_use.clone()),
        }
    }

    /// What can still hold a resource that is due.
    fn last_hold(&self, resource: &Resource) -> Option<Reason> {
        let Terms { reviewed, backoff, now, .. } = self.terms;
        let is_new =
            reviewed.is_some_and(|reviewed| !self.is_among(resource, |id| reviewed.contains(id)));
        (resource.unreadable.clone().map(Reason::ReadFailed))
            .or(is_new.then_some(Reason::NotInPlan))
            .or_else(|| backoff.hold(&resource.id, *now))
    }

    fn is_released(&self, resource: &Resource) -> bool {
        match &self.terms.released {
            Released::Nothing => false,
            Released::These(covered) => self.is_among(resource, |id| covered.contains(id)),
            Released::Everything { with_volumes } => resource.owned || *with_volumes,
        }
    }

    /// Whoever chose the namespace chose all that is in it.
    fn is_among(&self, resource: &Resource, chosen: impl Fn(&ResourceId) -> bool) -> bool {
        chosen(&resource.id)
            || (resource.kind().place() == Place::Namespace
                && self.of(Kind::Namespace).any(|namespace| chosen(&namespace.id)))
    }

    fn decide_by_kind(&self, resource: &Resource) -> Decision {
        match resource.kind() {
            Kind::Secret | Kind::Target | Kind::Source | Kind::Namespace | Kind::Binding => {
                delete_unless(self.namespace_hold())
            }
            Kind::Claim => self.following_namespace(Reason::WithNamespace),
            Kind::Finalizer | Kind::Pod => match resource.detail {
                Detail::ProxyPod { may_delete: true } => delete_unless(self.namespace_hold()),
                Detail::ProxyPod { may_delete: false } => {
                    self.following_namespace(Reason::WithNamespace)
                }
                _ => self.unstick(resource),
            },
            Kind::Node if resource.detail == Detail::Node { ready: false } => self.dead_node(),
            Kind::Node => Decision::Keep(Reason::NodeReady),
            Kind::Volume => match resource.volume() {
                Some(volume) => self.volume(resource, volume),
                None => Decision::Keep(Reason::ForeignVolume),
            },
            Kind::Account => delete_unless(self.storage_hold(resource)),
            Kind::Bucket => delete_unless(
                (self.storage_hold(resource))
                    .or_else(|| self.retained(Kind::Bucket, self.retention.bucket))
                    .or_else(|| replication_hold(resource)),
            ),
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

    fn retained(&self, of: Kind, period: Duration) -> Option<Reason> {
        let until = after(self.terms.retained_since?, period);
        (!period.is_zero() && self.terms.now < until).then_some(Reason::Retained { of, until })
    }

    fn namespace_hold(&self) -> Option<Reason> {
        let volume = self
            .retained(Kind::Volume, self.retention.volume)
            .filter(|_| self.namespace_holds_data());
        let retained = [self.retained(Kind::Namespace, self.retention.namespace), volume];
        namespace_marker_hold(self.resources, self.terms.now)
            .or_else(|| retained.into_iter().flatten().max_by_key(Reason::until))
    }

    /// Whether deleting the namespace would destroy a volume's data. A claim whose volume was not
    /// seen is assumed to.
    fn namespace_holds_data(&self) -> bool {
        let survives = |name: &String| {
            self.resources.iter().any(|resource| {
                resource.id.name == *name
                    && resource.volume().is_some_and(|volume| volume.retains_data)
            })
        };
        self.of(Kind::Claim)
            .any(|claim| matches!(&claim.detail, Detail::Claim { volume: Some(name) } if !survives(name)))
    }

    /// Waits while the namespace is going, and stays for the namespace's reason while that stays.
    fn following_namespace(&self, waiting: Reason) -> Decision {
        match self.of(Kind::Namespace).next().map(|namespace| self.decide(namespace)) {
            Some(Decision::Keep(reason)) => Decision::Keep(reason),
            Some(Decision::Delete | Decision::Wait(_)) | None => Decision::Wait(waiting),
        }
    }

    fn dead_node(&self) -> Decision {
        let mut targets: Vec<_> = self.of(Kind::Target).collect();
        targets.sort_by_key(|target| &target.id);
        let remaining = targets.into_iter().find_map(|target| {
            let reason = Reason::TargetRemains(target.id.name.clone());
            match self.decide(target) {
                Decision::Delete => None,
                Decision::Wait(_) => Some(Decision::Wait(reason)),
                Decision::Keep(_) => Some(Decision::Keep(reason)),
            }
        });
        remaining.unwrap_or(Decision::Delete)
    }

    fn volume(&self, resource: &Resource, volume: &Volume) -> Decision {
        let claim =
            self.of(Kind::Claim).find(|claim| Some(&claim.id.name) == volume.claim.as_ref());
        let is_adopted =
            volume.was_made_for_claim && volume.retains_data && self.is_released(resource);
        // Removing the object before its provisioner has acted would leave the disk for ever.
        if let (None, Some(provisioner)) = (claim, &volume.erased_by) {
            return Decision::Wait(self.left_to(provisioner, resource, volume));
        }
        if !resource.owned && !is_adopted {
            return match claim.is_some() && !volume.retains_data {
                true => self.following_namespace(Reason::WithNamespace),
                false => Decision::Keep(Reason::ForeignVolume),
            };
        }
        let waiting = Reason::ClaimRemains(volume.claim.clone().unwrap_or_default());
        match (self.retained(Kind::Volume, self.retention.volume), claim) {
            (Some(reason), _) => Decision::Keep(reason),
            (None, Some(_)) => self.following_namespace(waiting),
            (None, None) if !resource.owned && volume.released_since.is_none() => {
                Decision::Wait(waiting)
            }
            (None, None) => Decision::Delete,
        }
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
        let Case { hosting, records, .. } = self.terms.case;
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

    fn unstick(&self, resource: &Resource) -> Decision {
        let Terms { policy, now, .. } = *self.terms;
        let since = self.of(Kind::Namespace).find_map(|namespace| namespace.deleting_since);
        let due = since.is_some_and(|since| policy.unsticks(since, now));
        let ours = match &resource.detail {
            Detail::Pod { node } => self.is_dead_virtual_node(node),
            _ => true,
        };
        match due && ours {
            true => delete_unless(namespace_marker_hold(self.resources, now)),
            false => Decision::Wait(Reason::WithNamespace),
        }
    }

    /// Named for the group, and either gone or listed as its own and not Ready.
    fn is_dead_virtual_node(&self, name: &str) -> bool {
        let mut listed =
            self.resources.iter().filter(|node| node.kind() == Kind::Node && node.id.name == name);
        Attribution::owner_after("admiralty-", name).as_ref() == Some(&self.terms.case.id)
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

fn delete_unless(hold: Option<Reason>) -> Decision {
    hold.map_or(Decision::Delete, Decision::Keep)
}
