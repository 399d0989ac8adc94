//! The watchdog's own collections. One has the runs' timers and the heartbeats. The other is the
//! journal, which also has the orders, the site's identity and which notifications were sent.

pub mod done;
pub mod heartbeats;
pub mod identity;
pub mod journal;
mod migration;
pub mod orders;
pub mod sent_notices;
pub mod timers;
