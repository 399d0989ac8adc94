//! Shared by the unit and property tests.

use std::time::Instant;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, and no files left behind.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Any instant. The standard library makes one only from the clock, which the rules must not read.
pub fn some_instant() -> Instant {
    Instant::now()
}
