//! The rules, as pure functions of what was read. The time is always an argument.
//!
//! [`judge`] decides whether a group is Finished, [`expiries`] which of its bookings to close,
//! and [`steps`] what becomes of each of its resources. Nothing can be written without a
//! [`Clearance`], and only this module makes one.

mod backoff;
mod budget;
mod case;
mod clearance;
mod expiry;
mod guard;
mod hosting;
mod life;
mod policy;
mod reason;
mod retention;
mod steps;
mod verdict;

pub use backoff::Backoff;
pub use budget::Budget;
pub use case::Case;
pub use clearance::{Clearance, Expire, Teardown};
pub use expiry::{Expiry, expiries};
pub use guard::{recheck, unmet_dependency};
pub use hosting::{Hosting, Site};
pub use life::{Life, Sign};
pub use policy::{Breaker, Moment, Policy, Retention, after, elapsed};
pub use reason::Reason;
pub use retention::{Clock, has_revived};
pub use steps::{Decision, Step, Terms, steps};
pub use verdict::{Holders, Verdict, judge};

#[cfg(test)]
mod tests;
