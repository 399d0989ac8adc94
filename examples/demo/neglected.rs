//! A site that nobody has cleaned for months: 300 runs, nearly all of them leftovers.

use fastrand::Rng;
use mongodb::bson::doc;
use sandbox::State::{Failure, Scheduled, Started, Success};
use sandbox::{Run, Site, State, in_parallel};

const DAY: i64 = 24 * 60;

/// Each with its creator.
const WORKFLOWS: [(&str, &str); 8] = [
    ("ocean-currents", "climate-lab"),
    ("sea-ice-forecast", "climate-lab"),
    ("genome-alignment", "bioinformatics"),
    ("protein-folding", "bioinformatics"),
    ("satellite-mosaic", "earth-observation"),
    ("wildfire-detection", "earth-observation"),
    ("nightly-smoke-test", "platform-ci"),
    ("hello-world", "training-course"),
];

type Story = fn(Run, &mut Rng) -> Run;

/// How many runs there are of each sort, what the sort is, and how one is made.
pub const SORTS: [(usize, &str, Story); 9] = [
    (125, "finished, and their \"done\" event was missed", |run, rng| {
        left(run, Success, Started, rng)
    }),
    (25, "failed", |run, rng| left(run, Failure, Failure, rng)),
    (30, "booked, and never launched", |run, rng| {
        let run = run.booking_with(Scheduled, -rng.i64(1..120) * DAY, doc! {});
        describe(run, rng).namespace()
    }),
    (60, "stale: started long ago, and never closed", |run, rng| {
        with_a_disk(left(run, Started, Started, rng), rng)
    }),
    (40, "unclaimed: their records were deleted", |run, rng| {
        with_a_disk(leftovers(run, rng.i64(10..120), rng), rng)
    }),
    (12, "running now", |run, rng| {
        describe(run.running(), rng).namespace().pod("Running").bucket().object_named("progress")
    }),
    (3, "finished, with a keep marker", |run, rng| {
        left(run, Success, Success, rng).keep("namespace", "true")
    }),
    (3, "stale, but a pod still runs", |run, rng| left(run, Started, Started, rng).pod("Running")),
    (2, "finished, but a pod still runs", |run, rng| {
        left(run, Success, Success, rng).pod("Running")
    }),
];

pub fn populate(site: &Site) {
    let stories = SORTS.into_iter().flat_map(|(count, _, story)| vec![story; count]);
    in_parallel(&Vec::from_iter((0..).zip(stories)), |(seed, story)| {
        story(site.run(), &mut Rng::with_seed(*seed))
    });
}

/// A run of some weeks ago with its records in these states, and what it left.
fn left(run: Run, execution: State, booking: State, rng: &mut Rng) -> Run {
    let days = rng.i64(10..120);
    let run = run.execution_at(execution, -days * DAY);
    let run = run.booking_with(booking, -days * DAY, doc! { "resource_type": 3 });
    leftovers(describe(run, rng), days, rng)
}

fn describe(run: Run, rng: &mut Rng) -> Run {
    let (workflow, creator) = rng.choice(WORKFLOWS).expect("there are workflows");
    run.described(workflow, creator)
}

fn leftovers(run: Run, days_old: i64, rng: &mut Rng) -> Run {
    let mut run = run.namespace();
    if rng.u8(..100) < 30 {
        run = run.target().dead_node();
    }
    if rng.u8(..100) < 15 {
        run = run.volume();
    }
    if rng.u8(..100) < 45 {
        run = run.bucket().old_object("logs/main.log", rng.usize(200..20_000), days_old);
        run = run.old_object("results/output.bin", 1000 << rng.u8(..12), days_old);
        if rng.u8(..100) < 5 {
            run = run.account();
        }
    }
    run
}

/// Some left a Retain volume that a provisioner had made.
fn with_a_disk(run: Run, rng: &mut Rng) -> Run {
    let size = rng.choice(["10Gi", "50Gi", "200Gi"]).expect("there are sizes");
    if rng.u8(..100) < 12 { run.released_volume(size) } else { run }
}
