//! What a process remembers to notice and undo a restore of the database. No other decision
//! depends on a process's memory.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Orders;
use crate::model::{GroupId, Location, Order, OrderId};

#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// The latest time that this process has stored in each backend's [`Heartbeat`](super::Heartbeat).
    pub heartbeats: BTreeMap<Location, Timestamp>,
    /// The pauses and keeps that were in effect when last read.
    protective: BTreeMap<OrderId, Order>,
    /// By MongoDB's clock.
    orders_read_at: Option<Timestamp>,
}

impl Memory {
    /// The orders that a read for these runs must ask about even if they have ended.
    pub fn protective_orders(&self, groups: &[GroupId]) -> Vec<OrderId> {
        let groups = BTreeSet::from_iter(groups);
        let is_asked = |order: &&Order| order.group().is_none_or(|group| groups.contains(group));
        self.protective.values().filter(is_asked).map(|order| order.id.clone()).collect()
    }

    /// The runs whose keeps were in effect when last read.
    pub fn kept(&self) -> impl Iterator<Item = &GroupId> {
        self.protective.values().filter_map(Order::group)
    }

    /// Takes in a read of the orders that asked about `asked`. Returns the orders in effect, and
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
            asked.iter().filter(|id| !found.contains(id)).filter_map(|id| self.protective.get(id));
        let lost: Vec<_> = missing
            .filter(|order| order.is_in_effect(now) && !order.is_unreadable())
            .cloned()
            .collect();
        self.protective.retain(|_, order| !order.is_unreadable());
        for ended in read.iter().filter(|order| order.ended.is_some()) {
            self.protective.remove(&ended.id);
        }
        let orders: Orders = read.into_iter().chain(lost.iter().cloned()).collect();
        self.protective
            .extend(orders.protective_orders(now).map(|order| (order.id.clone(), order.clone())));
        self.protective.retain(|_, order| order.is_in_effect(now));
        self.orders_read_at = Some(now);
        (orders, lost)
    }

    /// The pauses that were in effect when the orders were last read. `None` if they never were.
    pub fn pauses(&self) -> Option<Vec<Order>> {
        let orders: Orders =
            self.protective.values().filter(|it| it.group().is_none()).cloned().collect();
        Some(orders.pauses(self.orders_read_at?).cloned().collect())
    }

    pub fn ended(&mut self, order: &OrderId) {
        self.protective.remove(order);
    }
}
