//! The watchdog's own collections: the clocks, and the journal, which also has the orders, the site's
//! identity and what has been told.

pub mod clocks;
pub mod done;
pub mod identity;
pub mod journal;
pub mod orders;
pub mod told;
