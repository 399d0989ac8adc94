//! Two daemons, hundreds of runs, something killed or frozen every few seconds, and now and then
//! wrong records that are put right within the wait. At the end, the servers and the journal are
//! compared with what the generator knows, which uses none of the watchdog's code.
//!
//! `cargo bench --bench soak [-- SEED [SECONDS]]`, where the faults last for `SECONDS`.
//! `BENCH_BINARY` names another binary to test.

mod chaos;
mod operator;
mod oplog;
mod script;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use mongodb::bson::doc;
use sandbox::{Cluster, ClusterOptions, Minio, Mongo, Site, Watchdog, in_parallel};

use self::chaos::Chaos;
use self::operator::{Blunder, Operator};
use self::script::Group;

/// What stands for a day: the wait of namespaces and accounts, and the hold of a pod.
const DAY: Duration = Duration::from_secs(40);
/// What stands for a week, for volumes and buckets.
const WEEK: Duration = Duration::from_secs(50);

const FIRST_GROUPS: usize = 90;
const GROUPS_PER_WAVE: usize = 10;
/// One group in so many moves on in each wave.
const CHURN: u8 = 6;
/// In one wave in so many, most running groups end together, as a parameter sweep does.
const SWEEPS: u8 = 8;
const WAVES_PER_BLUNDER: usize = 2;
const LEAKS_EXPLAINED: usize = 5;
/// How long the daemons get to finish once the faults have stopped.
const CALM: Duration = Duration::from_secs(180);

fn main() -> ExitCode {
    let numbers = std::env::args().skip(1).filter(|word| word != "--bench");
    let (seed, seconds) = match numbers.map(|word| word.parse().ok()).collect::<Vec<_>>()[..] {
        [] => (1, 150),
        [Some(seed)] => (seed, 150),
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
    daemons[0].until_scanned(2);
    let (mut chaos, mut operator) = (Chaos::new(&site, &daemons), Operator::new(&site, &daemons));

    let (mut blunders, started) = (Blunder::ALL, Instant::now());
    rng.shuffle(&mut blunders);
    let mut blunders = blunders.into_iter().cycle();
    for wave in (1..).take_while(|_| started.elapsed().as_secs() < seconds) {
        groups.extend(start(GROUPS_PER_WAVE, &mut rng));
        let is_sweep = rng.u8(..SWEEPS) == 0;
        for group in &mut groups {
            if rng.u8(..CHURN) == 0 || (is_sweep && group.is_running() && rng.u8(..3) > 0) {
                group.advance(&site);
            } else if rng.u8(..CHURN) == 0 {
                group.take_a_step();
            }
        }
        eprintln!("{:.3} wave {wave}: {}", Timestamp::now(), chaos.strike(&mut rng));
        groups.iter_mut().for_each(Group::book_the_next_run);
        if let Some(blunder) = (wave % WAVES_PER_BLUNDER == 0).then(|| blunders.next()).flatten() {
            eprintln!("{:.3} wave {wave}: {blunder:?}", Timestamp::now());
            operator.commit(blunder, &groups, &mut rng);
        }
    }
    let calm = Instant::now();
    while calm.elapsed() < CALM && groups.iter().any(|group| group.leaks() + group.unsettled() > 0)
    {
        std::thread::sleep(Duration::from_secs(3));
    }

    let logs = daemons.each_ref().map(Watchdog::log);
    let harms = in_parallel(&groups, |group| group.examine(&logs));
    harms.iter().flatten().for_each(|report| eprintln!("{report}"));
    for leak in groups.iter().filter(|group| group.leaks() > 0).take(LEAKS_EXPLAINED) {
        eprintln!("{}", leak.report("leaked", &logs));
        eprintln!("{}", site.watchdog(&format!("explain {}", leak.run.id)));
    }
    let journalled = oplog::ever_in_the_journal(&site);
    let trips = oplog::trips(&journalled);
    let sum = |count: &(dyn Fn(&Group) -> usize + Sync)| -> usize {
        in_parallel(&groups, count).into_iter().sum()
    };
    let faults = [
        ("wrong deletions", harms.iter().flatten().count()),
        ("leaks", sum(&Group::leaks)),
        ("trips without a cause", trips.iter().filter(|at| !operator.was_wrong_at(**at)).count()),
        ("unjournalled deletes", sum(&|group| group.unjournalled(&journalled))),
        ("unsettled journal entries", sum(&Group::unsettled)),
    ];
    println!(
        "seed {seed}: {} groups, {} of them to be torn down, in {} s",
        groups.len(),
        sum(&|group| group.is_due().into()),
        started.elapsed().as_secs()
    );
    println!("faults: {:?}", chaos.tally);
    for mistake in &operator.mistakes {
        let tripped = trips.iter().any(|at| mistake.lasted.contains(at));
        println!("{mistake}{}", if tripped { "; the breaker tripped" } else { "" });
    }
    faults.iter().for_each(|(what, count)| println!("{what}: {count}"));
    daemons.iter().for_each(|daemon| drop(daemon.stop().exits(0)));
    ExitCode::from(u8::from(faults.iter().any(|(_, count)| *count > 0)))
}

fn site() -> Site {
    sandbox::use_untuned_servers();
    // The generator's own writes have to survive a kill too. Only a set has an oplog.
    let flags = ["--wiredTigerCacheSizeGB=0.25", "--replSet=soak"];
    let mongo = Mongo::start_with(&flags, "directConnection=true&journal=true");
    let members = [doc! { "_id": 0, "host": format!("127.0.0.1:{}", mongo.port) }];
    mongo.admin(doc! { "replSetInitiate": { "_id": "soak", "members": members.to_vec() } });
    mongo.until_primary();
    let site = Site::on(mongo.into(), Cluster::start(ClusterOptions::default()))
        .with_storage(Minio::start());
    for (keys, wait) in
        [(&["namespace", "account", "in_use"][..], DAY), (&["volume", "bucket"], WEEK)]
    {
        keys.iter()
            .for_each(|key| site.set(&format!("retention.{key}"), format!("{}s", wait.as_secs())));
    }
    site.set("retention.booked", "1s");
    site.set("breaker.after", "4s");
    site.set("breaker.percent", 15);
    site.set("schedule.bookings", "*/2 * * * * *");
    site.set("schedule.infra", "*/3 * * * * *");
    site.set("bookings.start_grace", "2s");
    site.set("limits.call_timeout", "3s");
    site
}
