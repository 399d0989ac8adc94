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
mod budget;
mod case;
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
mod orders;
mod pauses;
mod planner;
mod policy;
mod proxy_pods;
mod questions;
mod reason;
mod release;
mod released;
mod remedy;
mod request;
mod saved;
mod settle;
mod snapshot;
mod steps;
mod tally;
mod triage;
mod verdict;
mod wait;

pub use absence::Attendance;
pub use attempt::{Attempt, Attempts};
pub use backoff::Backoff;
pub use budget::Budget;
pub use case::Case;
pub use clearance::{Clearance, Expire, Reread, Teardown};
pub use clock::{Backdate, Clock, RecordsSeen, Work};
pub use expiry::{Expiry, expiries};
pub use freshness::{Asked, Witness, good_until, reading_order};
pub use group::{GroupPlan, Rules};
pub use hosting::{Hosting, Site};
pub use life::{Life, Sign};
pub use memory::Memory;
pub use orders::Orders;
pub use pauses::Pauses;
pub use planner::{Plan, plan};
pub use policy::{Breaker, Moment, Policy, Retention, after, before, elapsed};
pub use questions::{Question, questions};
pub use reason::{Effect, Flaw, Reason, Use};
pub use release::{Bulk, Candidate};
pub use released::PLAUSIBLY_AHEAD;
pub use request::{Caps, Detailing, Part, Preview, Request, Selection};
pub use saved::Reviewed;
pub use settle::{Settlement, settle, settle_site};
pub use snapshot::{Coverage, Listing, Observed, Snapshot, Stored};
pub use steps::{Decision, Step};
pub use tally::Tally;
pub use triage::{Bite, Triage, is_few, triage};
pub use verdict::{Holders, Verdict, judge};

#[cfg(test)]
mod tests;
