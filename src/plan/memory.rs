//! What a process remembers from one scan to the next. Losing it deletes nothing that the rules
//! keep: a failed step is tried sooner, and only the stored time shows a restore.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::{Attempt, Attempts, Backoff, Orders, Reason, elapsed};
use crate::model::{GroupId, Kind, Order, OrderId, ResourceId};

/// Admiralty's agent restarts within 30 seconds of a Target's delete, and Kubernetes takes up to a
/// minute more to see that the node is no longer Ready. This leaves room for a slow rollout.
const AGENT_NOTICES_WITHIN: Duration = Duration::from_mins(5);

#[derive(Clone, Debug, Default)]
pub struct Memory {
    pub(super) backoff: Backoff,
    /// The latest time that this daemon has seen stored as its [`Attendance`](super::Attendance).
    pub attended_at: Option<Timestamp>,
    /// When this process deleted a group's Target, for as long as Admiralty may not have noticed.
    targets_deleted: BTreeMap<GroupId, Timestamp>,
    /// The pauses and keeps that stood when last read.
    brakes: BTreeMap<OrderId, Order>,
    /// By MongoDB's clock.
    orders_read_at: Option<Timestamp>,
}

impl Memory {
    /// The orders that a read for these groups must ask about even if they have ended.
    pub fn brakes(&self, groups: &[GroupId]) -> Vec<OrderId> {
        let groups = BTreeSet::from_iter(groups);
        let is_asked = |order: &&Order| order.group().is_none_or(|group| groups.contains(group));
        self.brakes.values().filter(is_asked).map(|order| order.id.clone()).collect()
    }

    /// The groups whose keeps stood when last read.
    pub fn kept(&self) -> impl Iterator<Item = &GroupId> {
        self.brakes.values().filter_map(Order::group)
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
        let lost: Vec<_> =
            missing.filter(|order| order.stands(now) && !order.is_unreadable()).cloned().collect();
        self.brakes.retain(|_, order| !order.is_unreadable());
        for ended in read.iter().filter(|order| order.ended.is_some()) {
            self.brakes.remove(&ended.id);
        }
        let orders: Orders = read.into_iter().chain(lost.iter().cloned()).collect();
        self.brakes.extend(orders.brakes(now).map(|order| (order.id.clone(), order.clone())));
        self.brakes.retain(|_, order| order.stands(now));
        self.orders_read_at = Some(now);
        (orders, lost)
    }

    /// The pauses that stood when the orders were last read. `None` if they never were.
    pub fn pauses(&self) -> Option<Vec<Order>> {
        let orders: Orders =
            self.brakes.values().filter(|it| it.group().is_none()).cloned().collect();
        Some(orders.pauses(self.orders_read_at?).cloned().collect())
    }

    pub(super) fn pause_hold(&self, now: Timestamp) -> Option<Reason> {
        Orders::from_iter(self.pauses()?).pause_hold(now)
    }

    pub fn ended(&mut self, order: &OrderId) {
        self.brakes.remove(order);
    }

    pub fn note_targets_deleted(&mut self, attempts: &Attempts, now: Timestamp) {
        self.targets_deleted.retain(|_, at| elapsed(*at, now) < AGENT_NOTICES_WITHIN);
        let gone = (attempts.deletes.iter())
            .filter(|(id, attempt)| id.kind == Kind::Target && **attempt == Attempt::Done);
        let groups = gone.filter_map(|(target, _)| GroupId::parse(target.location.as_deref()?));
        self.targets_deleted.extend(groups.map(|group| (group, now)));
    }

    pub(super) fn awaits_agent(&self, group: &GroupId, now: Timestamp) -> bool {
        self.targets_deleted.get(group).is_some_and(|at| elapsed(*at, now) < AGENT_NOTICES_WITHIN)
    }

    pub fn back_off(&mut self, failures: &[(ResourceId, Reason)], now: Timestamp) {
        self.backoff.prune(now);
        for (resource, cause) in failures {
            self.backoff.failed(resource, cause, now);
        }
    }
}
