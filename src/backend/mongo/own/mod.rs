//! The watchdog's own collections: the journal, with the orders and the site's identity, and the clocks.

pub mod clocks;
pub mod hourly;
pub mod identity;
pub mod journal;
pub mod orders;
