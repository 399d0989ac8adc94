//! Which orders are in effect, and what they protect or allow.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::model::{Directive, GroupId, Order, Release};
use crate::plan::{Pauses, Reason};

/// The orders that have not been ended, oldest first. Some may have run out of time. Pauses that
/// have been ended are here too, since they stopped the clocks.
#[derive(Clone, Debug, Default)]
pub struct Orders {
    site: Vec<Order>,
    groups: BTreeMap<GroupId, Vec<Order>>,
}

impl FromIterator<Order> for Orders {
    fn from_iter<I: IntoIterator<Item = Order>>(orders: I) -> Self {
        let matters = |order: &Order| order.ended.is_none() || order.group().is_none();
        let mut orders: Vec<_> = orders.into_iter().filter(matters).collect();
        orders.sort_by_key(|order| order.at);
        let mut all = Self::default();
        for order in orders {
            match order.group() {
                Some(group) => all.groups.entry(group.clone()).or_default().push(order),
                None => all.site.push(order),
            }
        }
        all
    }
}

impl Orders {
    fn about(&self, group: &GroupId) -> &[Order] {
        self.groups.get(group).map_or(&[], Vec::as_slice)
    }

    fn all_pauses(&self) -> impl Iterator<Item = &Order> {
        self.site.iter().filter(|order| matches!(order.directive, Directive::Pause { .. }))
    }

    pub fn pauses(&self, now: Timestamp) -> impl Iterator<Item = &Order> {
        self.all_pauses().filter(move |order| order.is_in_effect(now))
    }

    pub fn keeps<'a>(
        &'a self,
        group: &GroupId,
        now: Timestamp,
    ) -> impl Iterator<Item = &'a Order> + use<'a> {
        (self.about(group).iter()).filter(move |order| {
            matches!(order.directive, Directive::Keep { .. }) && order.is_in_effect(now)
        })
    }

    /// The pause that ended last, unless another is in effect.
    pub fn last_ended_pause(&self, now: Timestamp) -> Option<&Order> {
        let end = |pause: &&Order| pause.ended_at.into_iter().chain(pause.until()).min();
        self.all_pauses().max_by_key(end).filter(|_| self.pauses(now).next().is_none())
    }

    /// The `resume` that ended the pause, if one did.
    pub fn resume_of(&self, pause: &Order) -> Option<&Order> {
        self.site.iter().find(|order| order.ends().contains(&pause.id))
    }

    pub(in crate::plan) fn pause_hold(&self, now: Timestamp) -> Option<Reason> {
        longest(self.pauses(now)).map(|order| Reason::Paused(order.signature()))
    }

    pub(in crate::plan) fn keep_hold(&self, group: &GroupId, now: Timestamp) -> Option<Reason> {
        longest(self.keeps(group, now)).map(|order| Reason::KeepOrder(order.signature()))
    }

    pub(in crate::plan) fn paused_time(&self, now: Timestamp) -> Pauses {
        Pauses::of(self.all_pauses(), now)
    }

    /// For each run that has tripped the breaker, the last time that a `resume` accepted it.
    pub(in crate::plan) fn accepted(&self) -> BTreeMap<&GroupId, Timestamp> {
        let accepted = self.site.iter().flat_map(|order| {
            let groups: &[_] = if let Directive::Resume { accepts, .. } = &order.directive {
                accepts
            } else {
                &[]
            };
            groups.iter().map(|group| (group, order.at))
        });
        accepted.collect()
    }

    /// Every release of the run, whether or not it has lapsed.
    pub fn releases(&self, group: &GroupId) -> impl Iterator<Item = (&Order, &Release)> {
        self.about(group).iter().filter_map(|order| match &order.directive {
            Directive::Release(release) => Some((order, release)),
            _ => None,
        })
    }

    /// The runs whose fate could end an order.
    pub(in crate::plan) fn awaited(&self) -> impl Iterator<Item = &GroupId> {
        let released = self.groups.keys().filter(|group| self.releases(group).next().is_some());
        released.chain(self.tripped_by())
    }

    /// The runs that the breaker has paused the site for.
    pub(in crate::plan) fn tripped_by(&self) -> impl Iterator<Item = &GroupId> {
        self.all_pauses().filter(|pause| pause.ended.is_none()).flat_map(Order::tripped_by)
    }

    /// The replacements for the orders that cannot be read.
    pub fn unreadable(&self) -> impl Iterator<Item = &Order> {
        self.site.iter().chain(self.groups.values().flatten()).filter(|order| order.is_unreadable())
    }

    /// The pauses and keeps in effect, which a restore of the database must not undo.
    pub(in crate::plan) fn protective_orders(
        &self,
        now: Timestamp,
    ) -> impl Iterator<Item = &Order> {
        self.pauses(now).chain(self.groups.keys().flat_map(move |group| self.keeps(group, now)))
    }
}

fn longest<'a>(orders: impl Iterator<Item = &'a Order>) -> Option<&'a Order> {
    orders.max_by_key(|order| order.until().unwrap_or(Timestamp::MAX))
}
