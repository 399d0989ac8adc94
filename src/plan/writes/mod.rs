//! A write from its plan to its end: its journal entry, its clearance, its attempt and its settlement.

pub mod attempt;
pub mod clearance;
pub mod freshness;
pub mod intents;
pub mod proxy_pods;
pub mod settle;

pub mod status;
pub mod timers;
