//! What each kind of resource waits for, besides what protects its whole run.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::markers::namespace_marker_holds;
use super::steps::{Fate, Terms};
use crate::model::journal::{Action, Unsettled};
use crate::model::{Attribution, Blocker, Detail, Kind, RecordKind, Replication, Resource, Volume};
use crate::plan::{Hosting, Observed, Policy, Reason, elapsed};

impl Terms<'_> {
    pub(super) fn fate_by_kind(&self, resource: &Resource) -> Fate {
        match resource.kind() {
            Kind::Target | Kind::Namespace => Fate {
                instead: self.proxy_pod_ahead(),
                ..Fate::held(self.namespace_holds(resource))
            },
            Kind::Source | Kind::Binding => Fate::held(self.namespace_holds(resource)),
            Kind::Secret | Kind::Claim | Kind::Snapshot => {
                self.following_namespace(Reason::WithNamespace)
            }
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
                None => Fate::held([Reason::ForeignVolume { can_be_released: false }]),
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

    fn namespace_holds(&self, resource: &Resource) -> Vec<Reason> {
        let mut holds = namespace_marker_holds(&self.seen.resources, self.now);
        // Without its claim, a volume whose policy is not Retain is handed over to be erased.
        let is_released_with_it = |it: &&Resource| {
            it.holds_data() && it.volume().is_some_and(|volume| self.claim_of(volume).is_some())
        };
        holds.extend(
            self.seen.resources.iter().filter(is_released_with_it).filter_map(shared_disk_hold),
        );
        holds.extend(self.retained(resource));
        holds
    }

    /// A proxy pod that has been deleted stays until Admiralty's agent has removed its delegate.
    /// An agent or a target cluster that is down is waited for until the pod counts as stuck.
    fn proxy_pod_ahead(&self) -> Option<Reason> {
        let Self { policy, now, .. } = *self;
        let is_going = |pod: &&Resource| {
            pod.is_proxy_pod()
                && pod.deleting_since.is_some_and(|since| elapsed(since, now) < policy.stuck_after)
        };
        let first = self.seen.own(Kind::Pod).filter(is_going).map(|pod| &pod.id.name).min()?;
        Some(Reason::ProxyPodRemains(first.clone()))
    }

    /// Waits while the namespace is being deleted. If the namespace stays, it stays for the same
    /// reason.
    fn following_namespace(&self, waiting: Reason) -> Fate {
        let namespace = self.seen.own(Kind::Namespace).next().map(|namespace| self.fate(namespace));
        Fate { instead: Some(waiting), ..namespace.unwrap_or_default() }
    }

    /// Admiralty creates a node again for as long as its Target exists, so the node follows that.
    /// It is Ready until the agent has restarted, which needs attention only if that does not come.
    fn node(&self, node: &Resource) -> Fate {
        let mut fate = Fate::held(self.retained(node));
        let mut targets: Vec<_> = self.seen.own(Kind::Target).collect();
        targets.sort_by_key(|target| &target.id);
        for target in targets {
            let remains = Reason::TargetRemains(target.id.name.clone());
            let Fate { mut holds, instead, .. } = self.fate(target);
            // The Target can be deleted with its namespace before its own retry time.
            let is_retried = holds.pop_if(|hold| matches!(hold, Reason::BackingOff { .. }));
            let passed_on = |hold: Reason| {
                if hold.until().is_some() || hold.only_delays() { hold } else { remains.clone() }
            };
            fate.holds.extend(holds.into_iter().map(passed_on));
            fate.instead = fate.instead.or(instead.or(is_retried).map(|_| remains));
        }
        if node.detail != (Detail::Node { ready: false }) {
            let is_going = |it: &Resource| it.deleting_since.is_some();
            let is_restarting = self.awaits_agent || self.seen.own(Kind::Namespace).any(is_going);
            let target = self.seen.own(Kind::Target).map(|target| target.id.name.clone()).min();
            fate.instead = (target.map(Reason::TargetRemains))
                .or(is_restarting.then_some(Reason::AgentRestarting));
        }
        fate.holds.sort_by_key(|hold| Reverse(hold.until().unwrap_or(Timestamp::MAX)));
        fate
    }

    fn volume(&self, resource: &Resource, volume: &Volume) -> Fate {
        let claim = self.claim_of(volume);
        let (is_erased_by_us, can_be_released) =
            (self.policy.erases_by_patch(resource), volume.is_provisioned_and_retained());
        let is_adopted = (can_be_released && self.is_released(resource))
            || (is_erased_by_us && self.wait.is_some());
        // Removing the object before its provisioner has acted would leave the disk forever.
        if let (None, Some(provisioner)) = (claim, &volume.erased_by) {
            return Fate::waiting(self.left_to(provisioner, resource, volume));
        }
        if let Some(hold) = shared_disk_hold(resource) {
            return Fate::held([hold]);
        }
        if !resource.owned && !is_adopted {
            return match claim.is_some() && !volume.retains_data {
                true => self.following_namespace(Reason::WithNamespace),
                false => Fate::held([Reason::ForeignVolume { can_be_released }]),
            };
        }
        let waiting = Reason::ClaimRemains(volume.claim.clone().unwrap_or_default());
        let mut fate = match claim {
            Some(_) => self.following_namespace(waiting),
            None if (!resource.owned || is_erased_by_us) && volume.released_since.is_none() => {
                Fate::waiting(waiting)
            }
            None => Fate::default(),
        };
        fate.holds.splice(..0, self.retained(resource));
        fate
    }

    fn claim_of(&self, volume: &Volume) -> Option<&Resource> {
        self.seen.own(Kind::Claim).find(|claim| Some(&claim.id.name) == volume.claim.as_ref())
    }

    fn left_to(&self, provisioner: &str, resource: &Resource, volume: &Volume) -> Reason {
        let Self { policy, now, .. } = self;
        // One that was never bound never becomes Released, so nobody is coming to erase it.
        let abandoned =
            resource.created_at.filter(|_| self.seen.own(Kind::Namespace).next().is_none());
        // A volume that was Retain has been Released for much longer than it has been due for erasing.
        let is_its = |it: &&Unsettled| matches!(&it.action, Action::Delete { resource: id } if *id == resource.id);
        let handed_over = self.unsettled.iter().find(is_its).map(|entry| entry.updated_at);
        match (volume.released_since.or(abandoned))
            .map(|since| handed_over.map_or(since, |at| at.max(since)))
            .filter(|since| elapsed(*since, *now) >= policy.stuck_after)
        {
            Some(since) => Reason::Stuck {
                since,
                blockers: vec![Blocker::Provisioner { name: provisioner.to_owned() }],
            },
            None => Reason::LeftToProvisioner(provisioner.to_owned()),
        }
    }

    pub(super) fn storage_hold(&self, resource: &Resource) -> Option<Reason> {
        let Observed { hosting, records, .. } = self.seen;
        // If no booking says where the storage is, the operator's release replaces that check.
        let is_vouched_for = self.is_released(resource)
            && !records.has(RecordKind::Booking)
            && records.unreadable.is_empty();
        match hosting {
            Hosting::Here => None,
            Hosting::NotHere | Hosting::PeerUnknown if is_vouched_for => None,
            // Only an abandoned run gets here without records, or one whose release left this out.
            Hosting::NotHere if records.is_empty() => {
                self.policy.may_be_of_another_peer(resource).then_some(Reason::Unclaimed)
            }
            Hosting::NotHere => Some(Reason::NotHostedHere),
            Hosting::PeerUnknown => Some(Reason::PeerUnknown),
        }
    }

    fn unstick(&self, resource: &Resource) -> Fate {
        let Self { policy, now, .. } = *self;
        let since = self.seen.own(Kind::Namespace).find_map(|namespace| namespace.deleting_since);
        let due = since.is_some_and(|since| policy.unsticks(since, now));
        let ours = match &resource.detail {
            Detail::Pod { node } => self.is_dead_virtual_node(node),
            _ => true,
        };
        match due && ours {
            true => Fate::held(namespace_marker_holds(&self.seen.resources, now)),
            false => Fate::waiting(Reason::WithNamespace),
        }
    }

    /// Named for the run, and either gone or listed as its own and not Ready.
    fn is_dead_virtual_node(&self, name: &str) -> bool {
        let mut listed = self
            .seen
            .resources
            .iter()
            .filter(|node| node.kind() == Kind::Node && node.id.name == name);
        Attribution::owner_after("admiralty-", name).as_ref() == Some(&self.seen.id)
            && listed.all(|node| node.owned && node.detail == Detail::Node { ready: false })
    }
}

impl Policy {
    /// Whether this is a Retain volume whose policy is changed to Delete in place of deleting it, so
    /// that its provisioner erases the disk.
    pub fn erases_by_patch(&self, resource: &Resource) -> bool {
        self.erases_retained && resource.volume().is_some_and(Volume::is_provisioned_and_retained)
    }

    /// Whether deleting the resource erases its data. Most volumes' disks outlast their objects.
    pub(super) fn erases(&self, resource: &Resource) -> bool {
        match resource.volume() {
            Some(volume) => volume.erased_by.is_some() || self.erases_by_patch(resource),
            None => resource.kind().is_data(),
        }
    }

    /// Whether a namespace that has been Terminating since then is due to be unstuck.
    pub fn unsticks(&self, since: Timestamp, now: Timestamp) -> bool {
        self.unstick_after.is_some_and(|delay| elapsed(since, now) >= delay)
    }
}

/// A disk that something else also uses or names is never erased, and its volume is not deleted.
fn shared_disk_hold(resource: &Resource) -> Option<Reason> {
    let with = resource.volume()?.other_user.clone()?;
    Some(Reason::SharedDisk { volume: resource.id.name.clone(), with })
}

/// Emptying a replicated bucket could delete its replicas too.
fn replication_hold(bucket: &Resource) -> Option<Reason> {
    let Detail::Bucket { replication } = bucket.detail else { return None };
    Some(match replication? {
        Replication::Bucket => Reason::Replicated,
        Replication::Site => Reason::SiteReplicated(bucket.id.name.clone()),
    })
}
