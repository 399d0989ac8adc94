//! What stands on the site and in the daemon, kept for the page, the probes and systemd to show.

pub mod about;
pub mod activity;
pub mod backlog;
pub mod explainer;
pub mod findings;
pub mod liveness;
pub mod problems;
pub mod reasons;
pub mod scan_kind;
pub mod state;
