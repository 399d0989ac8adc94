//! What becomes of each resource of a group, and in which order.

use std::time::Duration;

use jiff::Timestamp;

use super::guard::{marker_hold, namespace_marker_hold};
use super::{Backoff, Case, Hosting, Policy, Reason, Retention, Verdict, after, elapsed};
use crate::model::journal::Authority;
use crate::model::{Attribution, Detail, Kind, Resource, Volume};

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
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub case: &'a Case,
    pub verdict: &'a Verdict,
    pub authority: Authority,
    /// When retention began. `None` for a group that is not Finished, which has no retention.
    pub finished_since: Option<Timestamp>,
    pub backoff: &'a Backoff,
    pub policy: &'a Policy,
    pub now: Timestamp,
}

/// One step for each resource, in the order of teardown.
pub fn steps(resources: &[Resource], terms: Terms<'_>) -> Vec<Step> {
    let planner =
        Planner { resources, terms, retention: terms.policy.retention_for(&terms.case.records) };
    let mut steps: Vec<_> = (resources.iter())
        .map(|resource| Step { resource: resource.clone(), decision: planner.decide(resource) })
        .collect();
    steps.sort_by(|a, b| order(&a.resource).cmp(&order(&b.resource)));
    steps
}

/// Admiralty's agent reloads when a kubeconfig Secret changes but not when a Target goes, so each
/// Secret goes just before its Target; otherwise the agent would recreate the node.
fn order(resource: &Resource) -> impl Ord {
    match &resource.detail {
        Detail::Secret { target } => (Kind::Target, target, &resource.id),
        _ => (resource.kind(), &resource.id.name, &resource.id),
    }
}

struct Planner<'a> {
    resources: &'a [Resource],
    terms: Terms<'a>,
    retention: Retention,
}

impl Planner<'_> {
    fn decide(&self, resource: &Resource) -> Decision {
        let Terms { authority, verdict, backoff, now, .. } = self.terms;
        if !resource.owned && !is_claimed_volume(resource) {
            return Decision::Keep(Reason::LookAlike);
        }
        if let Some(reason) = authority.refusal(verdict) {
            return Decision::Keep(reason);
        }
        // Unsticking acts on what is Terminating already; everything else is deleted only once.
        let unsticks = matches!(resource.kind(), Kind::Finalizer | Kind::Pod);
        if let Some(since) = resource.deleting_since.filter(|_| !unsticks) {
            return Decision::Wait(self.terminating(resource, since));
        }
        let hold = self.of(Kind::Namespace).find_map(|namespace| marker_hold(namespace, now));
        let hold = hold.or_else(|| marker_hold(resource, now));
        if let Some(reason) = hold {
            return Decision::Keep(reason);
        }
        match self.decide_by_kind(resource) {
            Decision::Delete => {
                let unread = resource.unreadable.clone().map(Reason::ReadFailed);
                delete_unless(unread.or_else(|| backoff.hold(&resource.id, now)))
            }
            other => other,
        }
    }

    fn decide_by_kind(&self, resource: &Resource) -> Decision {
        match (resource.kind(), &resource.detail) {
            (Kind::Secret | Kind::Target | Kind::Source | Kind::Namespace | Kind::Binding, _) => {
                delete_unless(self.namespace_hold())
            }
            (Kind::Claim, _) => self.following_namespace(Reason::WithNamespace),
            (Kind::Finalizer | Kind::Pod, _) => self.unstick(resource),
            (Kind::Node, Detail::Node { ready: false }) => self.dead_node(),
            (Kind::Node, _) => Decision::Keep(Reason::NodeReady),
            (Kind::Volume, Detail::Volume(volume)) => self.volume(resource, volume),
            (Kind::Volume, _) => Decision::Keep(Reason::ForeignVolume),
            (Kind::Account, _) => delete_unless(self.storage_hold()),
            (Kind::Bucket, detail) => delete_unless(
                self.storage_hold()
                    .or_else(|| self.retained(Kind::Bucket, self.retention.bucket))
                    .or_else(|| {
                        (*detail == Detail::Bucket { replicated: true })
                            .then_some(Reason::Replicated)
                    }),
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
        match &resource.detail {
            Detail::Namespace { blockers } => Reason::Stuck { since, blockers: blockers.clone() },
            _ => Reason::Stuck { since, blockers: Vec::new() },
        }
    }

    fn retained(&self, of: Kind, period: Duration) -> Option<Reason> {
        let until = after(self.terms.finished_since?, period);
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
                    && matches!(&resource.detail, Detail::Volume(volume) if volume.retains_data)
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
        if !resource.owned {
            return match claim.is_some() && !volume.retains_data {
                true => self.following_namespace(Reason::WithNamespace),
                false => Decision::Keep(Reason::ForeignVolume),
            };
        }
        match (self.retained(Kind::Volume, self.retention.volume), claim) {
            (Some(reason), _) => Decision::Keep(reason),
            (None, Some(claim)) => {
                self.following_namespace(Reason::ClaimRemains(claim.id.name.clone()))
            }
            (None, None) => Decision::Delete,
        }
    }

    fn storage_hold(&self) -> Option<Reason> {
        let case = self.terms.case;
        match case.hosting {
            Hosting::Here => None,
            // With no booking to say where the storage is, the operator's word stands in for one.
            _ if self.terms.authority == Authority::Operator
                && case.records.bookings.is_empty()
                && case.records.unreadable.is_empty() =>
            {
                None
            }
            Hosting::NotHere => Some(Reason::NotHostedHere),
            Hosting::PeerUnknown => Some(Reason::PeerUnknown),
        }
    }

    fn unstick(&self, resource: &Resource) -> Decision {
        let Terms { policy, now, .. } = self.terms;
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
        self.unstick_after.is_some_and(|patience| elapsed(since, now) >= patience)
    }
}

pub(super) fn is_claimed_volume(resource: &Resource) -> bool {
    matches!(&resource.detail, Detail::Volume(Volume { claim: Some(_), .. }))
}

fn delete_unless(hold: Option<Reason>) -> Decision {
    hold.map_or(Decision::Delete, Decision::Keep)
}
