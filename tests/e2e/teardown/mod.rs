//! How each kind of resource goes, also when something changes or fails on the way.

mod accounts;
mod admiralty;
mod buckets;
mod cost;
mod faults;
mod journal;
mod leftovers;
mod limits;
mod overload;
mod races;
mod stages;
mod stuck;
