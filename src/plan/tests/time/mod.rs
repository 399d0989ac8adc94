//! Clocks, and what moves or stops them.

mod breaker;
mod clock;
mod deadline;
mod heartbeat;
mod in_use;
mod retention;
