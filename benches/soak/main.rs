//! Two daemons, hundreds of runs, something killed or frozen every few seconds, and now and then
//! wrong records that are put right within the wait. Keeps, markers and bucket writes come and go.
//! At the end, the servers, the journal and the deadlines that were shown are compared with what the
//! generator knows, which uses none of the watchdog's code.
//!
//! `cargo bench --bench soak [-- SEED [SECONDS]]`, where the faults last for `SECONDS`.
//! `BENCH_BINARY` names another binary to test.

mod chaos;
mod holds;
mod operator;
mod oplog;
mod script;
mod warning;
mod witness;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use fastrand::Rng;
use jiff::Timestamp;
use mongodb::bson::doc;
use sandbox::{Cluster, ClusterOptions, Minio, Mongo, Site, Watchdog, in_parallel};

use self::chaos::Chaos;
use self::operator::{Blunder, Operator};
use self::script::Group;
use self::warning::Deletion;
use self::witness::Witness;

/// What stands for a day: the wait of namespaces and accounts, and the hold of a pod.
const DAY: Duration = Duration::from_secs(40);
/// What stands for a week, for volumes and buckets. The watchdog's own day is not scaled down, so
/// each warning period is as long as the retention.
const WEEK: Duration = Duration::from_secs(50);

const FIRST_GROUPS: usize = 90;
const GROUPS_PER_WAVE: usize = 10;
/// One group in so many moves on in each wave.
const CHURN: u8 = 6;
/// In one wave in so many, most running groups end together, as a parameter sweep does.
const SWEEPS: u8 = 8;
const WAVES_PER_BLUNDER: usize = 2;
const FAULTS_EXPLAINED: usize = 5;
/// How long the daemons get to finish once the faults have stopped. The last holds end within a
/// [`DAY`], and then come a warning period and the teardown.
const CALM: Duration = Duration::from_secs(240);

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
    let witness = Witness::start(&site);
    let start = |count, rng: &mut Rng| {
        let seeds = Vec::from_iter(std::iter::repeat_with(|| rng.u64(..)).take(count));
        in_parallel(&seeds, |seed| Group::start(&site, Rng::with_seed(*seed)))
    };
    let mut groups = start(FIRST_GROUPS, &mut rng);
    let daemons = [(); 2].map(|()| Watchdog::start(site.command("run")));
    // On a busy machine the first scans can time out, while MongoDB builds the journal's indexes.
    let successes = || daemons[0].metric(r#"scans_total{scan="infra",result="success"}"#);
    daemons[0].process.until("two scans have succeeded", || successes() >= 2.0);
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
        witness.follow_accounts(&groups);
        eprintln!("{:.3} wave {wave}: {}", Timestamp::now(), chaos.strike(&mut rng));
        groups.iter_mut().for_each(Group::book_the_next_run);
        groups.iter_mut().for_each(|group| group.perhaps_begin_a_hold(&site, &operator));
        continue_holds(&site, &mut operator, &mut groups);
        if let Some(blunder) = (wave % WAVES_PER_BLUNDER == 0).then(|| blunders.next()).flatten() {
            eprintln!("{:.3} wave {wave}: {blunder:?}", Timestamp::now());
            operator.commit(blunder, &groups, &mut rng);
        }
    }
    let calm = Instant::now();
    for hold in groups.iter_mut().filter_map(|group| group.hold.as_mut()) {
        hold.end_by(Timestamp::now() + DAY);
    }
    while calm.elapsed() < CALM && groups.iter().any(|group| group.leaks() + group.unsettled() > 0)
    {
        continue_holds(&site, &mut operator, &mut groups);
        std::thread::sleep(Duration::from_secs(3));
    }
    let mut seen = witness.finish();
    let is_mid_mistake = |taken: &std::ops::Range<Timestamp>| {
        operator.mistakes.iter().any(|it| taken.start < it.made.end && it.made.start < taken.end)
    };
    seen.samples.retain(|sample| !is_mid_mistake(&sample.taken));

    let logs = daemons.each_ref().map(Watchdog::log);
    let harms = in_parallel(&groups, |group| group.examine(&logs));
    harms.iter().flatten().for_each(|report| eprintln!("{report}"));
    for leak in groups.iter().filter(|group| group.leaks() > 0).take(FAULTS_EXPLAINED) {
        eprintln!("{}", leak.report("leaked", &logs));
        eprintln!("{}", site.watchdog(&format!("explain {}", leak.run.id)));
    }
    let deletions = Vec::from_iter(groups.iter().flat_map(|it| warning::deletions(it, &seen)));
    let count = |fault_of: fn(&Deletion) -> Option<String>| {
        let faults = deletions.iter().filter_map(|it| Some(it.group.report(&fault_of(it)?, &logs)));
        let reports = Vec::from_iter(faults);
        reports.iter().take(FAULTS_EXPLAINED).for_each(|report| eprintln!("{report}"));
        reports.len()
    };
    let journalled = oplog::ever_in_the_journal(&site);
    let trips = oplog::trips(&journalled);
    let sum = |count: &(dyn Fn(&Group) -> usize + Sync)| -> usize {
        in_parallel(&groups, count).into_iter().sum()
    };
    let faults = [
        ("wrong deletions", harms.iter().flatten().count()),
        ("deletions without warning", count(|deletion| deletion.lack_of_warning())),
        ("deletions despite a keep, a marker or a write", count(|deletion| deletion.broken_hold())),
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
    let mut holds = BTreeMap::new();
    for hold in groups.iter().filter_map(|group| group.hold.as_ref()) {
        *holds.entry(hold.sort).or_insert(0) += 1;
    }
    println!("holds: {holds:?}");
    let checked = deletions.iter().filter(|deletion| deletion.is_checked()).count();
    println!(
        "{checked} of {} deletions were compared with {} samples of the deadlines",
        deletions.len(),
        seen.samples.len()
    );
    for mistake in &operator.mistakes {
        let tripped = trips.iter().any(|at| mistake.lasted.contains(at));
        println!("{mistake}{}", if tripped { "; the breaker tripped" } else { "" });
    }
    faults.iter().for_each(|(what, count)| println!("{what}: {count}"));
    daemons.iter().for_each(|daemon| drop(daemon.stop().exits(0)));
    assert!(2 * checked >= deletions.len(), "too few dry runs succeeded to check the warning");
    ExitCode::from(u8::from(faults.iter().any(|(_, count)| *count > 0)))
}

fn continue_holds(site: &Site, operator: &mut Operator, groups: &mut [Group]) {
    for Group { run, hold, .. } in groups {
        hold.iter_mut().for_each(|hold| hold.go_on(site, operator, run));
    }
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
