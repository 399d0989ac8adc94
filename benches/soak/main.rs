//! Two daemons, a thousand runs, and something killed or frozen every few seconds. At the end, the
//! servers and the journal are compared with what the generator knows, which uses none of the
//! watchdog's code.
//!
//! `cargo bench --bench soak [-- SEED]`

mod chaos;
mod script;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use fastrand::Rng;
use sandbox::{Cluster, ClusterOptions, Minio, Mongo, Site, Watchdog, in_parallel};

use self::chaos::Chaos;
use self::script::Group;

const WAVES: usize = 60;
const GROUPS_PER_WAVE: usize = 20;
/// How long the daemons get to finish once the faults have stopped.
const CALM: Duration = Duration::from_secs(300);

fn main() -> ExitCode {
    let seed = std::env::args().skip(1).find_map(|word| word.parse().ok()).unwrap_or(1);
    let (mut rng, started) = (Rng::with_seed(seed), Instant::now());
    // The generator's own writes have to survive a kill too.
    let mongo =
        Mongo::start_with(&["--wiredTigerCacheSizeGB=0.25"], "directConnection=true&journal=true");
    let site = Site::on(mongo.into(), Cluster::start(ClusterOptions::default()))
        .with_storage(Minio::start());
    site.set("schedule.bookings", "*/2 * * * * *");
    site.set("schedule.infra", "*/3 * * * * *");
    site.set("bookings.start_grace", "2s");
    site.set("limits.call_timeout", "3s");
    let daemons = [(); 2].map(|()| Watchdog::start(site.command("run")));
    let memory = || {
        let samples = (0..60).filter_map(|_| {
            std::thread::sleep(Duration::from_millis(100));
            daemons[0].process.mebibytes("VmRSS")
        });
        samples.fold(f64::INFINITY, f64::min)
    };

    let (mut groups, mut chaos, mut first_memory) = (Vec::new(), Chaos::new(&site, &daemons), 0.0);
    for wave in 0..WAVES {
        let seeds: Vec<_> = (0..GROUPS_PER_WAVE).map(|_| rng.u64(..)).collect();
        groups.extend(in_parallel(&seeds, |seed| Group::start(&site, &mut Rng::with_seed(*seed))));
        groups.iter_mut().filter(|_| rng.u8(..3) == 0).for_each(|group| group.advance(&site));
        if wave == 1 {
            first_memory = memory();
        }
        eprintln!("wave {}/{WAVES}: {}", wave + 1, chaos.strike(&mut rng));
    }
    for group in &mut groups {
        (0..2).for_each(|_| group.advance(&site));
    }
    let calm = Instant::now();
    while calm.elapsed() < CALM && groups.iter().any(|group| group.leaks() + group.unsettled() > 0)
    {
        std::thread::sleep(Duration::from_secs(3));
    }

    let sum = |count: fn(&Group) -> usize| groups.iter().map(count).sum::<usize>();
    let faults = [
        ("wrong deletions", sum(Group::wrong_deletions)),
        ("leaks", sum(Group::leaks)),
        ("unjournalled deletes", sum(Group::unjournalled)),
        ("unsettled journal entries", sum(Group::unsettled)),
    ];
    let finished = sum(|group| group.is_due().into());
    println!(
        "seed {seed}: {} groups, {finished} of them to be torn down, in {} s",
        groups.len(),
        started.elapsed().as_secs()
    );
    println!("faults: {:?}", chaos.tally);
    println!("journal entries: {}", sum(|group| group.run.journal().len()));
    faults.iter().for_each(|(what, count)| println!("{what}: {count}"));
    println!(
        "memory between scans: {first_memory:.1} MiB at the start, {:.1} MiB at the end",
        memory()
    );
    daemons.iter().for_each(|daemon| drop(daemon.stop().exits(0)));
    ExitCode::from(u8::from(faults.iter().any(|(_, count)| *count > 0)))
}
