//! A peer, its records and its runs.

pub mod backup;
pub mod database;
pub mod disks;
pub mod logins;
pub mod pods;
pub mod run;
pub mod site;
pub mod time_shift;
pub mod workload;
