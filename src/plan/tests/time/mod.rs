//! Clocks, and what moves or stops them.

mod absence;
mod breaker;
mod clock;
mod in_use;
mod retention;
