//! Tracks whether the site is paused. Scans read the orders themselves; this only makes sure that
//! people are notified of a pause within seconds, and not at the next scan.

use jiff::Timestamp;

use super::changes::Change;
use crate::daemon::status::state::Resumed;
use crate::model::{Ending, Order};
use crate::plan::Orders;

/// How the last pause ended, unless one is in effect.
pub fn resumed(orders: &Orders, now: Timestamp) -> Option<Resumed> {
    let pause = orders.last_ended_pause(now)?;
    let why = match pause.ended {
        None => "the pause reached its end time",
        Some(Ending::Lifted) => "the runs that tripped the breaker were repaired or deleted",
        Some(Ending::Countermanded | Ending::Done | Ending::Lapsed) => "by order",
    };
    Some(Resumed { pause: pause.id.clone(), by: orders.resume_of(pause).cloned(), why })
}

/// What happened between a read that found the `earlier` pauses and one that found the `current`
/// ones.
pub fn changes<'a>(
    earlier: &[Order],
    current: &'a [Order],
    resumed: Option<&'a Resumed>,
) -> Vec<Change<'a>> {
    if current.is_empty() && !earlier.is_empty() {
        let (by, why) = resumed.map_or((None, "the pause is no longer in the database"), |it| {
            (it.by.as_ref(), it.why)
        });
        return vec![Change::Resumed { by, why }];
    }
    let is_new = |pause: &&Order| !earlier.iter().any(|other| other.id == pause.id);
    current.iter().filter(is_new).map(Change::Paused).collect()
}
