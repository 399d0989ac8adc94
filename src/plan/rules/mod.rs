//! The rules, one subject in each file.
//!
//! - Which runs a scan takes: `selection`, `backlog`, `caps` and `look`.
//! - Whether a run is over: `verdict`, `launch`, `expiry`, `abandoned` and `breaker`.
//! - When it is due: `retention`, `clock`, `wait` and `pauses` give a time, `deadline` adds the warning, and
//!   `heartbeat` says when a stored deadline no longer counts.
//! - When waiting will not end by itself: `repeats`.
//! - What an operator has ordered: `orders`, `releasing`, `released` and `markers`.
//! - What happens to each resource: `steps`, with `kinds`, `hosting`, `retry` and `sequence`.

pub mod abandoned;
pub mod backlog;
pub mod breaker;
pub mod caps;
pub mod clock;
pub mod deadline;
pub mod expiry;
pub mod heartbeat;
pub mod hosting;
pub mod kinds;
pub mod launch;
pub mod look;
pub mod markers;
pub mod orders;
pub mod pauses;
pub mod released;
pub mod releasing;
pub mod repeats;
pub mod retention;
pub mod retry;
pub mod selection;
pub mod sequence;
pub mod steps;
pub mod verdict;
pub mod wait;
