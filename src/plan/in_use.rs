//! Running work outranks the records: an active pod holds a Finished group whole.
//!
//! The hold is long but not endless, since a pod can also be left running by mistake. It counts from
//! the latest of three times. A restore can bring back an old clock, so the pod's own age is one;
//! a weekend's pause would use the hold up, so the last resume is another.

use jiff::Timestamp;

use super::{Observed, Orders, Policy, Reason, after};
use crate::model::Probe;

/// Why the group, first seen Finished at `finished_since`, must stay although it is Finished.
pub(super) fn hold(
    group: &Observed,
    finished_since: Timestamp,
    orders: &Orders,
    policy: &Policy,
    now: Timestamp,
) -> Option<Reason> {
    let is_standing = group.namespace().is_some_and(|namespace| namespace.deleting_since.is_none());
    if policy.in_use.is_zero() || !is_standing {
        return None;
    }
    let pod = match &group.case.activity.pod {
        Probe::Found(pod) if pod.is_active() => pod,
        Probe::Found(_) | Probe::Nothing => return None,
        Probe::Failed(cause) => return Some(Reason::LifeUnchecked(cause.clone())),
        Probe::NotMade => return Some(Reason::LifeUnchecked("pods were not listed".to_owned())),
    };
    let since =
        finished_since.max(pod.created).max(orders.last_resume(now).unwrap_or(Timestamp::MIN));
    let until = after(since, policy.in_use);
    (now < until).then(|| Reason::InUse { pod: pod.clone(), until })
}
