//! What stands on the site and in the daemon, kept for the page, the probes, notices and systemd.

pub mod activity;
pub mod backlog;
pub mod catch_up;

pub mod expiries;
pub mod liveness;
pub mod metrics;
pub mod outlook;
pub mod problems;
pub mod runs;
pub mod scan_kind;
pub mod state;
