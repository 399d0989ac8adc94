//! What `pause`, `resume` and `keep` print.

use serde::Serialize;

use super::Text;
use crate::model::text::counted;
use crate::model::{Directive, Order};

/// More of the breaker's groups than this are only counted in the table; the JSON has them all.
const LISTED_GROUPS: usize = 20;

#[derive(Debug, Serialize)]
pub struct Receipt {
    /// `None` when there was nothing to end.
    pub order: Option<Order>,
    /// The orders that it ended, as they stood.
    pub ended: Vec<Order>,
    pub pauses: Vec<Order>,
}

impl Receipt {
    pub fn table(&self) -> Text {
        let mut text = Text::under(&self.pauses);
        for order in &self.ended {
            let what = if order.group().is_some() { "keep" } else { "pause" };
            text.plain(&format!("Ended the {what} {}", order.signature()));
            let groups = order.tripped_by();
            groups.iter().take(LISTED_GROUPS).for_each(|group| text.dim(&format!("  {group}")));
            if groups.len() > LISTED_GROUPS {
                text.dim(&format!("  and {} more", groups.len() - LISTED_GROUPS));
            }
        }
        let Some(order) = &self.order else {
            text.plain("There was nothing to end, so nothing was changed.");
            return text;
        };
        text.plain(&match &order.directive {
            Directive::Pause { .. } => {
                "No instance expires or deletes anything from two seconds on. `oc-watchdog resume` ends this.".to_owned()
            }
            Directive::Resume { accepts, .. } if accepts.is_empty() => "The next scan goes on.".to_owned(),
            Directive::Resume { accepts, .. } => {
                format!("The next scan goes on. Of the {} accepted, those in use stay held.", counted(accepts.len(), "group"))
            }
            Directive::Keep { group, .. } => format!("{group} is kept {}", order.signature()),
            Directive::ClearKeep { group, .. } => format!("{group} is no longer kept by an order."),
            Directive::Release(_) => order.directive.to_string(),
        });
        text
    }
}
