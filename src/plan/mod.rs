//! Every rule, as pure functions of what was read. The time is always an argument.
//!
//! For one group, [`judge`] decides whether it is Finished, [`expiries`] which of its bookings to
//! close, and `steps` what becomes of each of its resources. For one part of a scan, [`plan`] turns
//! a [`Snapshot`] into a [`Plan`], and [`settle`] turns the [`Attempts`] into what must be stored.
//! Nothing can be written without a [`Clearance`], and only this module makes one.

mod absence;
mod attempt;
mod backoff;
mod breaker;
mod caps;
mod clearance;
mod clock;
mod expiry;
mod freshness;
mod group;
mod hosting;
mod intents;
mod life;
mod markers;
mod memory;
mod observed;
mod orders;
mod pauses;
mod planner;
mod policy;
mod proxy_pods;
mod questions;
mod reason;
mod release;
mod released;
mod request;
mod saved;
mod settle;
mod snapshot;
mod status;
mod steps;
mod tally;
mod triage;
mod verdict;
mod wait;

pub use absence::Attendance;
pub use attempt::{Attempt, Attempts};
pub use backoff::Backoff;
pub use caps::Caps;
pub use clearance::{Clearance, Expire, Reread, Teardown};
pub use clock::{Backdate, Clock, RecordsSeen, Work};
pub use expiry::{Expiry, expiries};
pub use freshness::{Asked, Evidence, good_until, reading_order};
pub use group::{GroupPlan, Rules};
pub use hosting::{Hosting, Site};
pub use life::Life;
pub use memory::Memory;
pub use observed::Observed;
pub use orders::Orders;
pub use pauses::Pauses;
pub use planner::{Plan, plan};
pub use policy::{Breaker, Moment, Policy, Retention, after, before, elapsed};
pub use questions::questions;
pub use reason::{Flaw, Holders, Reason, Sign, Use};
pub use release::{Bulk, Candidate};
pub use released::{PLAUSIBLY_AHEAD, Preview};
pub use request::{Detailing, Part, Request, Selection};
pub use saved::Reviewed;
pub use settle::{Settlement, settle, settle_site};
pub use snapshot::{Coverage, Listing, Question, Snapshot, Stored};
pub use status::Status;
pub use steps::{Decision, Step};
pub use tally::Tally;
pub use triage::{BacklogPage, Triage, is_cheaper_by_name, triage};
pub use verdict::{Verdict, judge};

#[cfg(test)]
mod tests;
