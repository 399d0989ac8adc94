//! Two daemons, hundreds of runs, something killed or frozen every few seconds, and now and then a
//! wrong mass write or a restore. At the end, the servers and the journal are compared with what the
//! generator knows, which uses none of the watchdog's code.
//!
//! `cargo bench --bench soak [-- SEED [SECONDS]]`, where the faults last for `SECONDS`.
//! `BENCH_BINARY` names another binary to test.

mod chaos;
mod operator;
mod script;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use sandbox::{Cluster, ClusterOptions, Minio, Mongo, Site, Watchdog, in_parallel};

use self::chaos::Chaos;
use self::operator::{Blunder, Operator};
use self::script::Group;

const FIRST_GROUPS: usize = 120;
const GROUPS_PER_WAVE: usize = 15;
/// One group in so many moves on in each wave. That is ordinary churn, far below the breaker's 30%.
const CHURN: u8 = 10;
const WAVES_PER_BLUNDER: usize = 4;
/// How long the daemons get to finish once the faults have stopped.
const CALM: Duration = Duration::from_secs(90);

fn main() -> ExitCode {
    let numbers = std::env::args().skip(1).filter(|word| word != "--bench");
    let (seed, seconds) = match numbers.map(|word| word.parse().ok()).collect::<Vec<_>>()[..] {
        [] => (1, 240),
        [Some(seed)] => (seed, 240),
        [Some(seed), Some(seconds)] => (seed, seconds),
        _ => {
            eprintln!("usage: cargo bench --bench soak [-- SEED [SECONDS]]");
            return ExitCode::from(2);
        }
    };
    let (mut rng, site) = (Rng::with_seed(seed), site());
    let start = |count, rng: &mut Rng| {
        let seeds = Vec::from_iter(std::iter::repeat_with(|| rng.u64(..)).take(count));
        in_parallel(&seeds, |seed| Group::start(&site, Rng::with_seed(*seed)))
    };
    let mut groups = start(FIRST_GROUPS, &mut rng);
    let daemons = [(); 2].map(|()| Watchdog::start(site.command("run")));
    let (mut chaos, mut operator) = (Chaos::new(&site, &daemons), Operator::new(&site));
    let (first_memory, started) = (idle_memory(&daemons[0]), Instant::now());

    let mut blunders = Blunder::ALL.into_iter().cycle();
    for wave in (1..).take_while(|_| started.elapsed().as_secs() < seconds) {
        groups.extend(start(GROUPS_PER_WAVE, &mut rng));
        groups.iter_mut().filter(|_| rng.u8(..CHURN) == 0).for_each(|group| group.advance(&site));
        eprintln!("{:.3} wave {wave}: {}", Timestamp::now(), chaos.strike(&mut rng));
        operator.look_in();
        if let Some(blunder) = (wave % WAVES_PER_BLUNDER == 0).then(|| blunders.next()).flatten() {
            eprintln!("{:.3} wave {wave}: {blunder:?}", Timestamp::now());
            operator.commit(blunder, &mut groups);
        }
    }
    let calm = Instant::now();
    while calm.elapsed() < CALM && groups.iter().any(|group| group.leaks() + group.unsettled() > 0)
    {
        operator.look_in();
        std::thread::sleep(Duration::from_secs(3));
    }
    operator.look_in();

    let logs = daemons.each_ref().map(Watchdog::log);
    let harms = in_parallel(&groups, |group| group.examine(&logs));
    harms.iter().flatten().for_each(|harm| eprintln!("{}", harm.report));
    let (running, other): (Vec<_>, Vec<_>) =
        harms.iter().flatten().partition(|harm| harm.to_running_work);

    let sum = |count: &(dyn Fn(&Group) -> usize + Sync)| -> usize {
        in_parallel(&groups, count).into_iter().sum()
    };
    let faults = [
        ("lost running work", running.len()),
        ("other wrong deletions", other.len()),
        ("leaks", sum(&Group::leaks)),
        ("unjournalled deletes", sum(&|group| group.unjournalled(&operator.erased))),
        ("unsettled journal entries", sum(&Group::unsettled)),
    ];
    println!(
        "seed {seed}: {} groups, {} of them to be torn down, in {} s",
        groups.len(),
        sum(&|group| group.is_due().into()),
        started.elapsed().as_secs()
    );
    println!("faults: {:?}", chaos.tally);
    for (blunder, tripped) in &operator.blunders {
        let trips = tripped.iter().filter(|tripped| **tripped).count();
        println!("{blunder:?}: {} times, and the breaker tripped for {trips}", tripped.len());
    }
    println!("breaker trips without a cause: {}", operator.false_alarms);
    println!("journal entries: {}", sum(&|group| group.run.journal().len()));
    faults.iter().for_each(|(what, count)| println!("{what}: {count}"));
    println!(
        "memory between scans: {first_memory:.1} MiB at the start, {:.1} MiB at the end",
        idle_memory(&daemons[0])
    );
    daemons.iter().for_each(|daemon| drop(daemon.stop().exits(0)));
    ExitCode::from(u8::from(faults.iter().any(|(_, count)| *count > 0)))
}

fn site() -> Site {
    // The generator's own writes have to survive a kill too.
    let mongo =
        Mongo::start_with(&["--wiredTigerCacheSizeGB=0.25"], "directConnection=true&journal=true");
    let site = Site::on(mongo.into(), Cluster::start(ClusterOptions::default()))
        .with_storage(Minio::start());
    site.set("schedule.bookings", "*/2 * * * * *");
    site.set("schedule.infra", "*/3 * * * * *");
    site.set("bookings.start_grace", "2s");
    site.set("limits.call_timeout", "3s");
    site
}

/// The least resident size over six seconds, once the first scans are over.
fn idle_memory(daemon: &Watchdog) -> f64 {
    std::thread::sleep(Duration::from_secs(4));
    let samples = (0..60).filter_map(|_| {
        std::thread::sleep(Duration::from_millis(100));
        daemon.process.mebibytes("VmRSS")
    });
    samples.fold(f64::INFINITY, f64::min)
}
