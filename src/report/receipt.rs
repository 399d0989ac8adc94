//! What `pause`, `resume` and `keep` print.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::{Row, Text};
use crate::model::text::{counted, in_words};
use crate::model::{About, Directive, GroupId, Order, ResourceId};
use crate::plan::elapsed;

/// More runs than this are only counted in the table; the JSON has them all.
const LISTED_GROUPS: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Receipt {
    /// The first of `orders`. `None` when there was nothing to end.
    pub order: Option<Order>,
    /// `keep` gives one for each run.
    pub orders: Vec<Order>,
    /// The orders that they ended, as they were before.
    pub ended: Vec<Order>,
    pub pauses: Vec<Order>,
    /// The runs that had tripped the breaker, for `resume`.
    pub accepted: Vec<Row>,
    /// The runs whose keeps were cleared, or after `resume` those that are due within a day.
    pub deadlines: Vec<Row>,
    /// The earlier keeps that have not ended. `keep --clear` leaves those that were given in another way.
    pub remaining: Vec<Order>,
    /// The runs that `keep` kept or cleared.
    pub groups: Vec<Kept>,
    /// The resources that `keep` found.
    pub resources: Vec<ResourceId>,
    /// Those whose marker it wrote or removed.
    pub marked: BTreeSet<ResourceId>,
}

#[derive(Debug, Serialize)]
pub struct Kept {
    pub id: GroupId,
    #[serde(flatten)]
    pub about: About,
    pub resources: Vec<ResourceId>,
}

impl Receipt {
    pub fn new(orders: Vec<Order>, ended: Vec<Order>, pauses: Vec<Order>) -> Self {
        Self { order: orders.first().cloned(), orders, ended, pauses, ..Self::default() }
    }

    pub fn table(&self, columns: usize) -> Text {
        let mut text = Text::under(&self.pauses);
        for order in &self.ended {
            let what = match (&order.directive, order.group()) {
                (_, None) => "pause".to_owned(),
                (Directive::Release(_), Some(group)) => format!("release of {group}"),
                (_, Some(group)) => format!("keep of {group}"),
            };
            text.plain(&format!("Ended the {what} {}", order.signature()));
        }
        rows(&self.accepted, "list --reason in_use", &mut text, columns);
        self.groups.iter().for_each(|group| self.describe_group(group, &mut text));
        match &self.order {
            Some(order) => self.describe(order, &mut text),
            None if self.marked.is_empty() => {
                text.plain("There was nothing to end, so nothing was changed.")
            }
            None => {}
        }
        for earlier in &self.remaining {
            text.plain(&self.about_earlier_keep(earlier));
        }
        if !self.deadlines.is_empty() {
            let is_resume = self.order.as_ref().is_some_and(|order| order.group().is_none());
            text.heading(if is_resume { "Due within a day" } else { "Deadlines now" });
            rows(&self.deadlines, "list", &mut text, columns);
        }
        text
    }

    fn about_earlier_keep(&self, earlier: &Order) -> String {
        let end = |order: &Order| order.until().unwrap_or(Timestamp::MAX);
        let relation =
            match self.order.as_ref().filter(|it| matches!(it.directive, Directive::Keep { .. })) {
                Some(new) if end(new) >= end(earlier) => {
                    "This replaces an earlier keep and its reason"
                }
                Some(_) => "Still in effect, since it lasts longer",
                None => "Still in effect, since it was given in another way",
            };
        let run = earlier.group().map(|id| format!("{id}, ")).unwrap_or_default();
        format!("{relation}: {run}kept {}", earlier.signature())
    }

    fn describe_group(&self, group: &Kept, text: &mut Text) {
        text.plain(&format!("{}  {}", group.id, group.about.names()));
        let is_keep =
            self.order.as_ref().is_some_and(|it| matches!(it.directive, Directive::Keep { .. }));
        for resource in &group.resources {
            match (is_keep, self.marked.contains(resource)) {
                (true, true) => text.dim(&format!("  {resource}, which now has a keep marker")),
                (true, false) => text.dim(&format!("  {resource}")),
                (false, true) if self.remaining.iter().any(|it| it.group() == Some(&group.id)) => {
                    text.dim(&format!("  {resource} now has the marker of the remaining keep"))
                }
                (false, true) => text.dim(&format!("  {resource} no longer has a keep marker")),
                (false, false) => {}
            }
        }
    }

    fn describe(&self, order: &Order, text: &mut Text) {
        let subject = match (self.orders.len(), order.group()) {
            (1, Some(group)) => format!("{group} is"),
            (count, _) => format!("{count} runs are"),
        };
        text.plain(&match &order.directive {
            Directive::Pause { .. } => {
                "Within two seconds, every instance stops expiring and deleting. `oc-watchdog resume` ends the pause.".to_owned()
            }
            Directive::Resume { accepts, .. } if accepts.is_empty() => "The next scan deletes again.".to_owned(),
            Directive::Resume { accepts, .. } => {
                format!("The next scan deletes again. Of the {} that tripped the breaker, those that are in use stay protected.", counted(accepts.len(), "run"))
            }
            Directive::Keep { .. } => format!("{subject} kept {}", order.signature()),
            Directive::ClearKeep { .. } => format!("{subject} no longer kept by this order."),
            Directive::Release(_) => order.directive.to_string(),
        });
        if let Some(length) =
            order.until().map(|until| elapsed(order.at, until)).filter(|it| !it.is_zero())
        {
            text.plain(&format!("It ends by itself in {}.", in_words(length)));
        }
    }
}

/// The first few rows, and the `command` that lists the rest.
fn rows(all: &[Row], command: &str, text: &mut Text, columns: usize) {
    let (listed, rest) = all.split_at(all.len().min(LISTED_GROUPS));
    if !listed.is_empty() {
        Row::table(listed, text, "  ", columns);
    }
    if !rest.is_empty() {
        text.dim(&format!("  and {} more; `oc-watchdog {command}` lists them", rest.len()));
    }
}
