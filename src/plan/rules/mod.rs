//! The rules, a file each. `verdict`, `life` and `expiry` judge a group; `clock`, `wait`, `absence` and
//! `pauses` time it; `orders`, `released` and `markers` are the operator's word; `steps` joins them
//! for each resource.

pub mod absence;
pub mod backoff;
pub mod breaker;
pub mod clock;
pub mod expiry;
pub mod hosting;
pub mod life;
pub mod markers;
pub mod orders;
pub mod pauses;
pub mod released;
pub mod steps;
pub mod verdict;
pub mod wait;
