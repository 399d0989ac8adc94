//! Every rule, as pure functions of what was read. The time is always an argument.
//!
//! `rules` holds the rules, and the rest runs them. For one group, [`judge`] decides whether it is
//! Finished, [`expiries`] which of its bookings to close, and `steps` what becomes of each of its
//! resources. For one part of a scan, [`plan`] turns a [`Snapshot`] into a [`Plan`], and [`settle`]
//! turns the [`Attempts`] into what must be stored.
//! Nothing can be written without a [`Clearance`], and only this module makes one.

mod caps;
mod group;
mod memory;
mod observed;
mod planner;
mod policy;
mod questions;
mod reason;
mod release;
mod request;
mod rules;
mod saved;
mod snapshot;
mod triage;
mod writes;

pub use caps::Caps;
pub use group::{GroupPlan, Rules};
pub use memory::Memory;
pub use observed::Observed;
pub use planner::{Plan, plan};
pub use policy::{Breaker, Moment, Policy, Retention, after, before, elapsed};
pub use questions::questions;
pub use reason::{Choice, Flaw, Holders, Reason, Sign, Use};
pub use release::Bulk;
pub use request::{Detailing, Part, Request, Selection};
pub use rules::absence::Attendance;
pub use rules::backoff::Backoff;
pub use rules::clock::{Backdate, Clock, RecordsSeen, Work};
pub use rules::expiry::{Expiry, expiries};
pub use rules::hosting::{Hosting, Site};
pub use rules::life::Life;
pub use rules::orders::Orders;
pub use rules::pauses::Pauses;
pub use rules::released::{PLAUSIBLY_AHEAD, Preview};
pub use rules::steps::{Decision, Step};
pub use rules::verdict::{Verdict, judge};
pub use saved::Reviewed;
pub use snapshot::{Coverage, Listing, Question, Snapshot, Stored};
pub use triage::{BacklogPage, Triage, triage};
pub use writes::attempt::{Attempt, Attempts};
pub use writes::clearance::{Clearance, Expire, Reread, Teardown};
pub use writes::freshness::{Asked, Evidence, PROMPT, good_until, reading_order};
pub use writes::settle::{Settlement, settle, settle_census};
pub use writes::site::settle_site;
pub use writes::status::Status;

#[cfg(test)]
mod tests;
