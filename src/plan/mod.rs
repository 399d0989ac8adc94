//! Every decision, as pure functions of what was read and stored. The time is always an argument.
//!
//! `rules` holds the rules. [`GroupPlan::decide`] applies them to one whole run, and `writes` turns
//! that decision and its [`Attempts`] into what must be stored. Nothing can be written to the site
//! without a [`Clearance`], and only this module makes one.

mod coverage;
mod group;
mod memory;
mod observed;
mod policy;
mod reason;
mod request;
mod rules;
mod saved;
mod stored;
mod writes;

pub use coverage::{Completeness, Coverage};
pub use group::{GroupPlan, Rules};
pub use memory::Memory;
pub use observed::Observed;
pub use policy::{Breaker, Moment, Policy, Retention, after, before, elapsed};
pub use reason::{Choice, Flaw, Holders, Reason, Sign, Use};
pub use request::{Request, Selection};
pub use rules::backlog::{BacklogPage, admit_expiries};
pub use rules::breaker::BreakerCount;
pub use rules::caps::Caps;
pub use rules::clock::{Backdate, Clock, LastActivity, RecordsSeen};
pub use rules::deadline::{Deadline, LONGEST_WARNING};
pub use rules::expiry::{Expiry, assume_closed, expiries};
pub use rules::heartbeat::{Gap, Heartbeat};
pub use rules::hosting::{Hosting, Site};
pub use rules::launch::LaunchCheck;
pub use rules::look::BucketLook;
pub use rules::orders::Orders;
pub use rules::pauses::Pauses;
pub use rules::released::{PLAUSIBLY_AHEAD, Preview};
pub use rules::releasing::Bulk;
pub use rules::repeats::Restarts;
pub use rules::retention::{Match, Periods, RETAINED_KINDS, RetentionRule, RetentionRules, Source};
pub use rules::retry::AGENT_RESTARTS_WITHIN;
pub use rules::selection::{Selected, triage};
pub use rules::steps::{Decision, Step};
pub use rules::verdict::{Verdict, judge};
pub use saved::Reviewed;
pub use stored::{Stored, Timers};
pub use writes::attempt::{Attempt, Attempts};
pub use writes::clearance::{Clearance, Expire, Reread, Teardown};
pub use writes::freshness::{Asked, Evidence, PROMPT, good_until, reading_order};
pub use writes::settle::{Settlement, settle_expiries, settle_teardowns};
pub use writes::status::Status;
pub use writes::timers::{TimerChanges, TimersUpdate};

#[cfg(test)]
mod tests;
