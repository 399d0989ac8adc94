//! The internals of the `oc-watchdog` binary. This library exists so that they can be tested; it
//! has no stable interface. `docs/architecture.md` is the guide to it.

mod backend;
pub mod cli;
mod config;
mod daemon;
mod doctor;
mod model;
mod plan;
mod query;
mod report;
mod scan;

#[cfg(test)]
mod testing;
