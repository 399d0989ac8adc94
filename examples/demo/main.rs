//! A small datacenter on real servers, and the real watchdog at work on it.
//!
//! `cargo run --example demo`, or with `-- --stay` to keep the site and a daemon up until Ctrl-C.
//! With `-- --neglected` it builds a site full of leftovers instead, for you to clean.

mod neglected;

use std::process::{Command, ExitCode};
use std::time::Duration;

use console::style;
use mongodb::bson::{Document, doc};
use sandbox::State::{Failure, Scheduled, Started, Success};
use sandbox::{Run, Site, Watchdog, minutes_from_now, tools};

type Story = (&'static str, Run);

const SHORT_WAIT: u64 = 5;

fn main() -> ExitCode {
    let demo: fn(&Site) = match std::env::args().skip(1).collect::<Vec<_>>().as_slice() {
        [] => |site| drop(tour(site)),
        [flag] if flag == "--stay" => |site| keep_running(site, &tour(site)),
        [flag] if flag == "--neglected" => hand_over_a_neglected_site,
        _ => {
            eprintln!("usage: cargo run --example demo [-- --stay | --neglected]");
            return ExitCode::from(2);
        }
    };
    build_the_binary();
    heading("Starting MongoDB, Kubernetes and MinIO on loopback");
    demo(&Site::shared().with_default_waits());
    heading("Stopping the servers");
    ExitCode::SUCCESS
}

fn tour(site: &Site) -> Vec<Story> {
    site.set("kubernetes.stuck_after", "10s");
    heading("With default settings, a finished run gets deadlines and nothing is deleted yet");
    let marked = site
        .run()
        .ended(3)
        .described("ocean-currents", "climate-lab")
        .namespace()
        .bucket()
        .account();
    let schedule =
        site.run().ended(13).booked_again().described("nightly-training", "bioinformatics");
    let schedule = schedule.namespace().bucket().object_named("model.bin");
    watchdog(site, "scan --apply");

    heading("A script wrongly closes every record of a schedule that is between two runs");
    schedule.turn(Failure);
    watchdog(site, "scan --apply");
    heading("The records are corrected. The schedule loses its deadlines, and nothing was deleted");
    schedule.turn(Scheduled);
    site.update(
        "booking",
        past_records(&schedule, "expected_start_date"),
        doc! { "state": Success },
    );
    site.update(
        "workflow_execution",
        past_records(&schedule, "execution_date"),
        doc! { "state": Success },
    );
    watchdog(site, "scan --apply");
    let mut stories =
        vec![("finished; default retention", marked), ("wrongly closed, and repaired", schedule)];
    show(&stories);

    heading(&format!("So that you can watch a clean-up, retention is now {SHORT_WAIT} seconds"));
    println!("The run that had already finished keeps its deadlines.\n");
    site.clone().with_waits(format!("{SHORT_WAIT}s"));
    site.set("retention.booked", "0s");
    site.set("retention.failed.bucket", "7d");
    stories.extend(populate(site));
    show(&stories);
    let kept = story(&stories, "keep order").id.clone();
    watchdog(site, &format!("keep {kept} --reason review"));
    watchdog(site, "scan --apply");
    let_the_wait_pass();
    watchdog(site, "scan --apply --wait 15s");
    heading("What is left, according to the servers (… is Terminating)");
    show(&stories);
    watchdog(site, &format!("explain {}", story(&stories, "finalizer").id));
    clear_the_keep(site, story(&stories, "keep order"));
    stories
}

fn clear_the_keep(site: &Site, run: &Run) {
    let show = || show(&[("its keep was cleared", run.clone())]);
    heading("The kept run's retention period has passed, and now its keep is cleared");
    watchdog(site, &format!("keep {} --clear", run.id));
    watchdog(site, "scan --apply");
    heading("Nothing of it was deleted, because a warning period comes first");
    println!("That is one day, or the retention period if that is shorter, as it is here.\n");
    show();
    run.assert_intact();
    let_the_wait_pass();
    watchdog(site, "scan --apply --only bookings --wait 15s");
    heading("The warning period has passed too, and the run is deleted");
    show();
}

fn let_the_wait_pass() {
    heading(&format!("{SHORT_WAIT} seconds pass"));
    std::thread::sleep(Duration::from_secs(SHORT_WAIT));
}

fn story<'a>(stories: &'a [Story], words: &str) -> &'a Run {
    &stories.iter().find(|(story, _)| story.contains(words)).expect("there is such a story").1
}

fn past_records(run: &Run, date: &str) -> Document {
    doc! { "executions_id": &run.id, date: { "$lt": minutes_from_now(0) } }
}

fn hand_over_a_neglected_site(site: &Site) {
    heading("Filling the site with runs");
    neglected::SORTS.iter().for_each(|(count, sort, _)| println!("{count:>5}  {sort}"));
    neglected::populate(site);
    heading("The site is yours, and no daemon runs on it");
    show_the_way_in(site);
    println!("  oc-watchdog doctor\n  oc-watchdog scan --backdate --save plan.json");
    println!("  oc-watchdog scan --apply --plan plan.json --wait 5m");
    for sort in ["stale", "unclaimed"] {
        println!("  oc-watchdog release --all {sort} --with-volumes --now --apply --wait 5m");
    }
    heading("MinIO takes a minute or two to learn its buckets' sizes. Ctrl-C stops everything.");
    loop {
        std::thread::park();
    }
}

fn show_the_way_in(site: &Site) {
    let (binary, kubectl) = (Watchdog::binary(), tools::CURRENT.program("kubectl"));
    println!("In another terminal:\n");
    println!("  export OC_WATCHDOG_CONFIG={}", site.settings_file().display());
    println!("  export KUBECONFIG={}", site.cluster.admin_kubeconfig.display());
    println!("  alias oc-watchdog={} kubectl={}\n", binary.display(), kubectl.display());
}

/// Cargo builds no binary for an example. Naming the example too keeps the same features, so that
/// no dependency is built twice.
fn build_the_binary() {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--bin", "oc-watchdog", "--example", "demo"]);
    build.args((!cfg!(debug_assertions)).then_some("--release")).current_dir(sandbox::PROJECT);
    // What cargo set for this program would make build scripts that watch those variables run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
    {
        build.env_remove(name);
    }
    assert!(build.status().is_ok_and(|status| status.success()), "the binary does not build");
}

fn populate(site: &Site) -> Vec<Story> {
    let run = || site.run();
    let finalizer = serde_json::json!({ "finalizers": ["backup.example.org/snapshot"] });
    vec![
        (
            "running",
            run().execution(Started).storage_booking(Started).namespace().pod("Running").bucket(),
        ),
        (
            "finished; \"done\" was missed",
            run().execution(Success).storage_booking(Started).everything(),
        ),
        ("overdue; never launched", run().booking(Scheduled).namespace()),
        ("overdue, but a pod runs", run().booking(Scheduled).namespace().pod("Running")),
        (
            "started three days ago",
            run().booking_with(Started, -3 * 24 * 60, Default::default()).namespace(),
        ),
        ("finished; keep marker", run().finished().namespace().bucket().keep("namespace", "true")),
        ("finished; keep order", run().finished().namespace().bucket().object_named("model.bin")),
        (
            "failed; bucket retained",
            run().execution(Failure).storage_booking(Failure).namespace().bucket().account(),
        ),
        (
            "finished; foreign finalizer",
            run().finished().namespace().metadata("namespace", finalizer),
        ),
    ]
}

fn show(stories: &[Story]) {
    for (story, run) in stories {
        let left = Some(run.left().join(" ")).filter(|left| !left.is_empty());
        println!("{}  {story:<28} {}", run.id, style(left.as_deref().unwrap_or("nothing")).dim());
    }
}

fn watchdog(site: &Site, arguments: &str) {
    heading(&format!("$ oc-watchdog {arguments}"));
    let mut command = site.command(arguments);
    command
        .envs(["TERM", "NO_COLOR"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    assert!(command.status().is_ok_and(|status| status.success()), "the command failed");
}

fn keep_running(site: &Site, stories: &[Story]) {
    site.set("schedule.bookings", "*/10 * * * * *");
    site.set("schedule.infra", "*/30 * * * * *");
    let daemon = Watchdog::start(site.command("run"));
    heading(&format!("The daemon is running. Its status page is at {}", daemon.url()));
    let id = |words| &story(stories, words).id;
    show_the_way_in(site);
    println!("  oc-watchdog doctor\n  oc-watchdog history");
    println!("  oc-watchdog release {} --apply", id("three days"));
    println!("  kubectl annotate namespace {} oc-watchdog/keep-", id("keep marker"));
    heading("Its log follows. Ctrl-C stops everything.");
    let mut shown = 0;
    while daemon.process.exited().is_none() {
        let log = daemon.log();
        print!("{}", &log[shown..]);
        shown = log.len();
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn heading(text: &str) {
    println!("\n{}\n", style(text).bold().underlined());
}
