//! Time and memory of whole commands.

use std::process::Command;
use std::time::{Duration, Instant};

use sandbox::{Watchdog, output_of};

/// How long a command takes that has to succeed, and what it printed.
pub fn timed(mut command: Command) -> (f64, String) {
    let started = Instant::now();
    let output = output_of(&mut command);
    (started.elapsed().as_secs_f64(), output)
}

/// Each contestant's median. They take turns, so that a slow spell of the machine hits all alike.
pub fn medians<const N: usize>(rounds: usize, contestants: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let rounds: Vec<_> = (0..rounds).map(|_| contestants.map(|contestant| contestant())).collect();
    std::array::from_fn(|index| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

/// The peak resident size in MiB, from a run of its own since watching it takes time.
pub fn peak_memory(command: Command) -> f64 {
    let (watchdog, mut peak) = (Watchdog::start(command), 0.0);
    while let Some(so_far) = watchdog.process.mebibytes("VmHWM") {
        peak = so_far;
        std::thread::sleep(Duration::from_millis(1));
    }
    watchdog.finish().exits(0);
    peak
}
