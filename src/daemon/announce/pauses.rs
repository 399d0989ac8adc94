//! Whether the site is paused, and how that has changed. Scans obey the orders by themselves; this
//! only makes sure that people hear of a pause within seconds, and not at the next scan.

use jiff::Timestamp;

use super::changes::Change;
use crate::model::Order;
use crate::plan::Orders;

/// What happened between a read that found the `earlier` pauses and one that found `orders`.
pub fn changes<'a>(earlier: &[Order], orders: &'a Orders, now: Timestamp) -> Vec<Change<'a>> {
    let is_among =
        |pause: &Order, others: &[Order]| others.iter().any(|other| other.id == pause.id);
    if orders.pauses(now).next().is_some() || earlier.is_empty() {
        let new = orders.pauses(now).filter(|pause| !is_among(pause, earlier));
        return new.map(Change::Paused).collect();
    }
    let by =
        earlier.iter().filter_map(|pause| orders.resume_of(pause)).max_by_key(|resume| resume.at);
    let why = if by.is_some() {
        "by order"
    } else if earlier.iter().all(|pause| !pause.stands(now)) {
        "the pause's time was up"
    } else {
        "the groups that tripped the breaker were repaired or have gone"
    };
    vec![Change::Resumed { by, why }]
}
