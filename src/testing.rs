//! Shared by the unit and property tests.

use std::time::Instant;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, and no files left behind.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Quick and seeded, unless `FUZZ_CASES` asks for that many new cases.
pub fn fuzzing() -> Config {
    match std::env::var("FUZZ_CASES") {
        Ok(cases) => Config { rng_seed: RngSeed::Random, ..seeded(cases.parse().unwrap()) },
        Err(_) => seeded(256),
    }
}

/// One of these samples, with a few stretches replaced by odd text or by parts of the samples.
pub fn mutants(samples: &[&str]) -> impl Strategy<Value = String> + use<> {
    let samples = Vec::from_iter(samples.iter().map(|sample| Vec::from_iter(sample.chars())));
    let part =
        (select(samples.clone()), any::<Index>(), 1..40_usize).prop_map(|(it, at, length)| {
            String::from_iter(it.iter().skip(at.index(it.len())).take(length))
        });
    let odd =
        ["", "0", "-1", "9999", "18446744073709551616", "%00", "%ff", "é", "İ", "\u{202e}", "null"];
    let text = prop_oneof![
        part,
        select(odd.to_vec()).prop_map(String::from),
        "[ -~]",
        any::<char>().prop_map(String::from)
    ];
    let edits = prop::collection::vec((any::<Index>(), 0..5_usize, text), 0..4);
    (select(samples), edits).prop_map(|(mut sample, edits)| {
        for (at, length, text) in edits {
            let at = at.index(sample.len() + 1);
            sample.splice(at..sample.len().min(at + length), text.chars());
        }
        String::from_iter(sample)
    })
}

/// Any instant. The standard library makes one only from the clock, which the rules must not read.
pub fn some_instant() -> Instant {
    Instant::now()
}
