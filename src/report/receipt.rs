//! What `pause`, `resume` and `keep` print.

use serde::Serialize;

use super::Text;
use crate::model::text::{counted, in_words};
use crate::model::{Directive, Order, ResourceId};
use crate::plan::elapsed;

/// More of the breaker's groups than this are only counted in the table; the JSON has them all.
const LISTED_GROUPS: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct Receipt {
    /// `None` when there was nothing to end.
    pub order: Option<Order>,
    /// The orders that it ended, as they stood.
    pub ended: Vec<Order>,
    pub pauses: Vec<Order>,
    /// The resources that `keep` found.
    pub resources: Vec<ResourceId>,
    /// Those whose marker it wrote or removed.
    pub marked: Vec<ResourceId>,
}

impl Receipt {
    pub fn table(&self) -> Text {
        let mut text = Text::under(&self.pauses);
        for order in &self.ended {
            let what = match order.directive {
                Directive::Release(_) => "release",
                _ if order.group().is_some() => "keep",
                _ => "pause",
            };
            text.plain(&format!("Ended the {what} {}", order.signature()));
            let groups = order.tripped_by();
            groups.iter().take(LISTED_GROUPS).for_each(|group| text.dim(&format!("  {group}")));
            if groups.len() > LISTED_GROUPS {
                text.dim(&format!("  and {} more", groups.len() - LISTED_GROUPS));
            }
        }
        match &self.order {
            Some(order) => Self::describe(order, &mut text),
            None if self.marked.is_empty() => {
                text.plain("There was nothing to end, so nothing was changed.")
            }
            None => {}
        }
        let is_keep =
            self.order.as_ref().is_some_and(|it| matches!(it.directive, Directive::Keep { .. }));
        for resource in &self.resources {
            match (is_keep, self.marked.contains(resource)) {
                (true, true) => text.dim(&format!("  {resource}, which now has a keep marker")),
                (true, false) => text.dim(&format!("  {resource}")),
                (false, true) => text.dim(&format!("  {resource} has lost its keep marker")),
                (false, false) => {}
            }
        }
        text
    }

    fn describe(order: &Order, text: &mut Text) {
        text.plain(&match &order.directive {
            Directive::Pause { .. } => {
                "No instance expires or deletes anything from two seconds on. `oc-watchdog resume` ends this.".to_owned()
            }
            Directive::Resume { accepts, .. } if accepts.is_empty() => "The next scan goes on.".to_owned(),
            Directive::Resume { accepts, .. } => {
                format!("The next scan goes on. Of the {} accepted, those in use stay held.", counted(accepts.len(), "group"))
            }
            Directive::Keep { group, .. } => format!("{group} is kept {}", order.signature()),
            Directive::ClearKeep { group, .. } => format!("{group} is no longer kept by an order. What has waited long enough goes in the next scan."),
            Directive::Release(_) => order.directive.to_string(),
        });
        if let Some(length) =
            order.until().map(|until| elapsed(order.at, until)).filter(|it| !it.is_zero())
        {
            text.plain(&format!("It ends by itself in {}.", in_words(length)));
        }
    }
}
