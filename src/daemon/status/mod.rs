//! The current status of the site and of the daemon, for the page, the probes, notifications and
//! systemd.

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
