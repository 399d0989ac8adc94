//! `explain`

use crate::prelude::*;

#[test]
fn a_group_is_found_by_any_of_its_names() {
    let site = Site::shared();
    let run = site.run().finished().dead_node().volume_named("dataset-7", "Retain").account();
    let booking = run.bookings()[0].get_str("_id").unwrap().to_owned();
    for name in [&run.id, &booking, &run.node_name(), "dataset-7", run.path("account")] {
        assert_eq!(site.json(&format!("explain {name}")).exits(0).json()["id"], run.id, "{name}");
    }
    site.watchdog("explain no-such-thing")
        .exits(2)
        .complains("no run, record or resource was found for");
}

#[test]
fn it_shows_records_verdict_what_happens_when_and_history() {
    let site = Site::shared();
    site.set("retention.bucket", "7d");
    let run = site.run().finished().dead_node().bucket();
    site.settle();
    let booking = run.bookings()[0].get_str("_id").unwrap().to_owned();
    (site.watchdog(&format!("explain {}", run.id)).exits(0))
        .prints(&format!("{}  finished", run.id))
        .prints(&format!("booking    {booking}  SUCCESS"))
        .prints("; waiting for the bucket retention period to end")
        .prints(&format!("done       delete node {}", run.node_name()));
}

#[test]
fn a_live_group_names_the_record_that_holds_it() {
    let site = Site::shared();
    let run = site.run().booking(Success).booking(Started).namespace().pod("Running");
    let explanation = site.json(&format!("explain {}", run.id)).exits(0);
    assert_eq!(explanation.lines(&run), ["namespace kept live"]);
    let holder = format!("booking {} is STARTED", run.bookings()[1].get_str("_id").unwrap());
    assert_eq!(
        (&explanation.json()["why"], &explanation.json()["alive"]),
        (&json!(holder), &json!(true))
    );
}
