//! What a process remembers from one scan to the next. Losing it deletes nothing that the rules
//! keep: a failed step is tried sooner, and the breaker knows less of what was Live.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::breaker::Sightings;
use super::{Backoff, Orders, Part, Plan, Policy, Reason, Request, Settlement, Tally};
use crate::model::{GroupId, Order, OrderId, ServerName};

#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub(super) backoff: Backoff,
    pub(super) sightings: Sightings,
    /// The groups that had a bucket in each server's last listing.
    buckets: BTreeMap<ServerName, BTreeSet<GroupId>>,
    /// The pauses and keeps that stood when last read.
    brakes: BTreeMap<OrderId, Order>,
    has_read_orders: bool,
}

impl Memory {
    pub fn listed_buckets(&mut self, server: &ServerName, owners: BTreeSet<GroupId>) {
        self.buckets.insert(server.clone(), owners);
    }

    pub fn bucket_owners(&self) -> impl Iterator<Item = &GroupId> {
        self.buckets.values().flatten()
    }

    /// The groups that the breaker has met with resources.
    pub fn sighted(&self) -> impl Iterator<Item = &GroupId> {
        self.sightings.groups()
    }

    pub fn has_bucket(&self, group: &GroupId) -> bool {
        self.buckets.values().any(|owners| owners.contains(group))
    }

    /// The orders that the next read must ask about even if they have ended.
    pub fn brakes(&self) -> Vec<OrderId> {
        self.brakes.keys().cloned().collect()
    }

    /// Takes in a read of the orders that asked about `asked`. Returns the orders in force, and
    /// those that must be written again: a pause or a keep that is simply missing was lost in a
    /// restore, since one that is ended stays in the journal and says so.
    pub fn reconcile(
        &mut self,
        asked: &[OrderId],
        read: Vec<Order>,
        now: Timestamp,
    ) -> (Orders, Vec<Order>) {
        let found: BTreeSet<_> = read.iter().map(|order| &order.id).collect();
        let missing =
            asked.iter().filter(|id| !found.contains(id)).filter_map(|id| self.brakes.get(id));
        let lost: Vec<_> = missing.filter(|order| order.stands(now)).cloned().collect();
        for ended in read.iter().filter(|order| order.ended.is_some()) {
            self.brakes.remove(&ended.id);
        }
        let orders: Orders = read.into_iter().chain(lost.iter().cloned()).collect();
        self.brakes.extend(orders.brakes(now).map(|order| (order.id.clone(), order.clone())));
        self.brakes.retain(|_, order| order.stands(now));
        self.has_read_orders = true;
        (orders, lost)
    }

    /// The pauses that stood when the orders were last read. `None` if they never were.
    pub fn pauses(&self, now: Timestamp) -> Option<Vec<Order>> {
        let orders: Orders = self.brakes.values().cloned().collect();
        self.has_read_orders.then(|| orders.pauses(now).cloned().collect())
    }

    pub(super) fn pause_hold(&self, now: Timestamp) -> Option<Reason> {
        Orders::from_iter(self.pauses(now)?).pause_hold(now)
    }

    /// The groups that a breaker's pause already stands for.
    pub(super) fn tripped(&self) -> BTreeSet<&GroupId> {
        self.brakes.values().flat_map(Order::tripped_by).collect()
    }

    pub fn ended(&mut self, order: &OrderId) {
        self.brakes.remove(order);
    }

    /// The process obeys its own pause from here on, even if storing it fails.
    pub fn planned(&mut self, plan: &Plan, request: &Request, policy: &Policy) {
        let pause = plan.trip.iter().filter(|_| request.may_pause());
        self.brakes.extend(pause.map(|pause| (pause.id.clone(), pause.clone())));
        if request.unattended && plan.part != Part::Expiry {
            self.sightings.observe(plan, policy);
        }
    }

    pub fn settled(&mut self, settlement: &Settlement, now: Timestamp) {
        self.backoff.prune(now);
        for (resource, cause) in &settlement.failures {
            self.backoff.failed(resource, cause, now);
        }
    }

    /// `saw_cluster` is whether the scan met every group that has a namespace.
    pub fn scanned(&mut self, tally: &Tally, saw_cluster: bool, now: Timestamp) {
        self.sightings.conclude(&tally.breaker, saw_cluster, now);
    }
}
