//! What a scan has read, and how far that reading goes. Absence is concluded here and nowhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Attendance, Clock, Moment, Observed, Orders, Part, Reason};
use crate::model::journal::{Outcome, Unsettled};
use crate::model::{GroupId, Kind, ResourceId, ServerName, State};

/// A batch of the groups that a scan reads in full.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub moment: Moment,
    pub stored: Arc<Stored>,
    pub groups: BTreeMap<GroupId, Arc<Observed>>,
    /// For each group that is kept but has no clock, the read of the orders that showed it.
    pub kept: BTreeMap<GroupId, Arc<Orders>>,
    pub coverage: Coverage,
    /// Set when there are more overdue bookings than the scan reads: to their number in the first
    /// batch, and to zero in the others.
    pub backlog: Option<usize>,
    pub answered: BTreeSet<Question>,
    /// Groups that lose nothing more in this scan, because their teardown met a change.
    pub halted: BTreeMap<GroupId, Reason>,
}

/// The watchdog's own documents. They are read before anything is listed, so whatever a listing
/// lacks went after its journal entry was made.
#[derive(Debug, Default)]
pub struct Stored {
    /// With the keeps of the groups that have clocks.
    pub orders: Orders,
    pub unsettled: BTreeMap<GroupId, Vec<Unsettled>>,
    /// The state of each booking that has an unsettled expiry, by its id as the journal writes it.
    /// They are read apart from their groups, since a scan omits most closed records.
    pub awaited_bookings: BTreeMap<String, State>,
    /// In boxes, since a map leaves half of its room unused.
    pub clocks: BTreeMap<GroupId, Box<Clock>>,
    /// Set when this scan has noticed an absence, or is the site's first daemon.
    pub new_attendance: Option<Attendance>,
}

/// A closer look that a plan can ask for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Question {
    /// Whether a bucket of the group on this part's server holds an object, to tell a person.
    Objects(GroupId),
    /// The volumes, nodes and bindings, which a scan may have left unlisted.
    Leftovers,
    /// A bucket's tags and replication.
    Bucket(GroupId, ResourceId),
    /// The same for a bucket that is not due, where an answer from earlier will do: it only goes
    /// into the deadline that is shown.
    WaitingBucket(GroupId, ResourceId),
    /// When the group's buckets on this part's server were last written.
    Writes(GroupId),
    /// A glance at the same, for a released bucket that is not due. A write ends the release, which
    /// has to be known before the group's volumes go.
    RecentWrites(GroupId),
    /// Whether a Target's kubeconfig Secret has a keep marker.
    SecretOf(GroupId, ResourceId),
    /// Admiralty's finalizers in a namespace that is due to be unstuck.
    Finalizers(GroupId),
    /// The server's service accounts.
    Accounts,
    /// The sizes of the server's buckets.
    Sizes,
}

/// What was listed. Whatever it does not mention was not asked for.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Namespaces, and what is in them.
    pub cluster: Listing,
    /// What a run can leave outside its namespace: volumes, nodes and bindings.
    pub leftovers: Listing,
    pub servers: BTreeMap<(ServerName, Kind), Listing>,
    /// Accounts that still exist although no listing gives them to their group.
    pub strays: BTreeSet<ResourceId>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    #[default]
    NotAsked,
    Listed,
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Absent,
    Terminating,
    Present,
    NotKnown,
}

impl Stored {
    /// Tells the clocks and the orders of the last absence. `known` is as in [`Attendance::for_daemon`].
    pub fn attend(
        &mut self,
        stored: Option<Attendance>,
        known: Option<Timestamp>,
        is_daemon: bool,
        now: Timestamp,
    ) {
        let newest_clock = self.clocks.values().map(|clock| clock.first_seen).max();
        let attendance = match is_daemon {
            true => Some(Attendance::for_daemon(stored, known, newest_clock, now)),
            false => stored.map(|stored| stored.for_command(now)),
        };
        let back_at = attendance.and_then(|attendance| attendance.back_at);
        for clock in self.clocks.values_mut() {
            clock.back_at = back_at.filter(|back_at| clock.first_seen < *back_at);
        }
        self.orders.back_at = back_at;
        self.new_attendance = attendance.filter(|_| attendance != stored);
    }

    pub fn clock(&self, group: &GroupId) -> Option<Clock> {
        self.clocks.get(group).map(|clock| **clock)
    }

    pub fn unsettled_of(&self, group: &GroupId) -> &[Unsettled] {
        self.unsettled.get(group).map_or(&[], Vec::as_slice)
    }

    /// When a write for the group last failed. That decides who goes first, never who is skipped.
    pub fn last_failure(&self, group: &GroupId) -> Option<Timestamp> {
        let entries = self.unsettled_of(group).iter();
        let failed =
            entries.filter(|entry| matches!(entry.outcome, Outcome::Failed | Outcome::Blocked));
        failed.map(|entry| entry.updated_at).max()
    }

    /// The groups that a journal entry or an order is waiting to hear about.
    pub fn awaited(&self) -> impl Iterator<Item = &GroupId> {
        self.unsettled.keys().chain(self.orders.awaited())
    }
}

impl Snapshot {
    pub fn new(
        moment: Moment,
        stored: Arc<Stored>,
        groups: BTreeMap<GroupId, Arc<Observed>>,
        coverage: Coverage,
    ) -> Self {
        let (kept, backlog, answered, halted) = Default::default();
        Self { moment, stored, groups, kept, coverage, backlog, answered, halted }
    }

    pub fn add_keeps(&mut self, groups: &[GroupId], mut orders: Orders) {
        orders.back_at = self.stored.orders.back_at;
        let orders = Arc::new(orders);
        let kept = groups.iter().filter(|it| orders.keeps(it, self.moment.now).next().is_some());
        self.kept.extend(kept.map(|group| (group.clone(), Arc::clone(&orders))));
    }

    pub(super) fn orders_about(&self, group: &GroupId) -> &Orders {
        self.kept.get(group).map_or(&self.stored.orders, |orders| orders)
    }

    pub fn group_mut(&mut self, group: &GroupId) -> Option<&mut Observed> {
        self.groups.get_mut(group).map(Arc::make_mut)
    }
}

impl Coverage {
    pub fn on_server(&self, server: &ServerName, kind: Kind) -> &Listing {
        self.servers.get(&(server.clone(), kind)).unwrap_or(&Listing::NotAsked)
    }

    /// Whether everything that `part` asked for was listed.
    pub(super) fn is_whole(&self, part: &Part) -> bool {
        let has_failed = |listing: &Listing| matches!(listing, Listing::Failed(_));
        match part {
            Part::Expiry | Part::Cluster => !has_failed(&self.cluster),
            Part::Server(name) => {
                *self.on_server(name, Kind::Bucket) == Listing::Listed
                    && !has_failed(self.on_server(name, Kind::Account))
            }
        }
    }

    /// Whether `part` has left its costly listing until a plan asks: the leftovers, or the accounts.
    pub(super) fn lacks_costly_listing(&self, part: &Part) -> bool {
        let listings = match part {
            Part::Expiry => return false,
            Part::Cluster => (&self.cluster, &self.leftovers),
            Part::Server(name) => {
                (self.on_server(name, Kind::Bucket), self.on_server(name, Kind::Account))
            }
        };
        listings == (&Listing::Listed, &Listing::NotAsked)
    }

    pub(super) fn presence(&self, group: &Observed, id: &ResourceId) -> Presence {
        let listed = || match group.resources.iter().find(|resource| resource.id == *id) {
            Some(resource) if resource.deleting_since.is_some() => Presence::Terminating,
            Some(_) => Presence::Present,
            None if self.strays.contains(id) => Presence::Present,
            None => Presence::Absent,
        };
        let server = || ServerName::new(id.location.as_deref().unwrap_or_default());
        let (listing, presence) = match id.kind {
            Kind::Account | Kind::Bucket => (self.on_server(&server(), id.kind), listed()),
            Kind::Namespace | Kind::Target | Kind::Source | Kind::Claim => {
                (&self.cluster, listed())
            }
            Kind::Binding | Kind::Node | Kind::Volume => (&self.leftovers, listed()),
            // These are read only when a rule asks for them, but cannot outlive their namespace.
            Kind::Secret | Kind::Finalizer | Kind::Pod => {
                (&self.cluster, group.namespace().map_or(Presence::Absent, |_| Presence::NotKnown))
            }
        };
        if *listing == Listing::Listed { presence } else { Presence::NotKnown }
    }
}
