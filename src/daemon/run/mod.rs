//! Runs the daemon: its schedule and workers, its settings, signals and systemd.

pub mod follower;
pub mod logging;
pub mod polls;
pub mod reload;
pub mod scheduler;
pub mod settings;
pub mod signals;
pub mod systemd;
pub mod workers;
