//! `cargo test --test vm [systemd] [sidecar] [chart]` follows the manual's installation pages with the
//! release files, under a real systemd and a real kubelet. `docs/releasing.md` says what it needs.

mod chart;
mod machine;
mod node;
mod operator;
mod sidecar;
mod systemd;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use sandbox::{Cluster, Mongo, Site};

use crate::machine::Machine;
use crate::node::Node;
use crate::operator::Operator;

/// Under emulation one scan can take minutes.
const PATIENCE: Duration = Duration::from_secs(900);

fn main() {
    const PARTS: [&str; 3] = ["systemd", "sidecar", "chart"];
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    assert!(chosen.iter().all(|part| PARTS.contains(&&**part)), "choose from {PARTS:?}");
    let [systemd, sidecar, chart] =
        PARTS.map(|part| chosen.is_empty() || chosen.iter().any(|chosen| chosen == part));

    let site = Site::on(Mongo::start(), Cluster::for_a_kubelet());
    site.storage();
    site.set("http.listen", serde_json::Value::Null);
    site.set("limits.call_timeout", "2m");
    site.set("schedule.infra", "*/30 * * * * *");
    let operator = Operator::new(&site);
    operator.check_files();
    let machine = Machine::boot(&operator);

    if systemd {
        systemd::check(&operator, &machine);
    }
    if sidecar || chart {
        let _node = Node::join(&operator, &machine);
        if sidecar {
            sidecar::check(&operator);
        }
        if chart {
            chart::check(&operator);
        }
    }
    passed("all of it");
}

fn passed(what: &str) {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    println!("{:>5}s  ok  {what}", STARTED.elapsed().as_secs());
}

/// Polls until `condition` holds, and reports it as a step.
#[track_caller]
fn until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_secs(3));
    }
    passed(what);
}
