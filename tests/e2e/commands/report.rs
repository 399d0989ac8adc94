//! `report`, and the cause that the journal gives each leftover.

use crate::prelude::*;

/// Each share as `name runs bytes`.
fn shares(section: &Value, by: &str) -> Vec<String> {
    let all = section[format!("by_{by}")].as_array().unwrap().iter();
    all.map(|it| {
        format!("{} {} {}", it[by], it["groups"], it["bytes"].as_u64().unwrap() / GIB)
            .replace('"', "")
    })
    .collect()
}

#[test]
fn each_leftover_has_its_cause_also_when_it_goes_long_after_its_booking_was_expired() {
    let site = site_for_crowds();
    site.set("retention.failed.namespace", "1h");
    let time = site.shift_time();
    let causes = [
        (site.run().execution(Success).booking(Started), "done_event_lost"),
        (site.run().finished(), "teardown_missed"),
        (site.run().booking(Failure), "teardown_missed"),
        (site.run().booking_with(Forgotten, -DAY, doc! {}).booking(Success), "teardown_missed"),
        (site.run().booking(Scheduled), "never_started"),
        (site.run().booking(Draft), "never_started"),
        (site.run().stale(), "stale"),
        (site.run(), "unclaimed"),
    ]
    .map(|(run, cause)| (run.dead_node(), cause));
    site.watchdog("scan --apply").exits(0);
    causes[4].0.assert_intact();
    time.set(70);
    site.watchdog("scan --apply").exits(0);
    site.watchdog(&format!("release {} {} --apply", causes[6].0.id, causes[7].0.id)).exits(0);
    for (run, cause) in &causes {
        run.assert_gone();
        assert!(
            run.journal().iter().all(|entry| entry.get_str("cause").unwrap() == *cause),
            "{cause}: {:?}",
            run.journal()
        );
    }
    let freed = site.json("report").exits(0).json()["freed"].take();
    assert_eq!(shares(&freed, "cause")[..2], ["teardown_missed 3 0", "never_started 2 0"]);
    assert_eq!([&freed["groups"], &freed["expired_bookings"]], [8, 2]);
}

#[test]
fn it_says_who_left_what_and_counts_no_disk_that_stays() {
    let site = Site::on(Mongo::shared(), Cluster::start(ClusterOptions::default()));
    let erased = site.run().finished().described("train", "ada").erasable_volume("3Gi");
    let retained = site.run().execution(Success).booking(Started).described("etl", "bob").volume();
    site.run().stale().described("etl", "bob").released_volume("5Gi");
    site.run().running().described("live", "cy").volume();
    let daemon = site.daemon();
    eventually("its namespace is gone", || erased.left() == ["volume"]);
    assert_eq!(daemon.metric(r#"freed_bytes_total{kind="volume"}"#), 0.0);
    site.cluster.delete(erased.path("volume"));
    eventually("both are counted", || {
        let count = |cause, kind| {
            daemon.metric(&format!(r#"leftovers_total{{cause="{cause}",kind="{kind}"}}"#))
        };
        [count("teardown_missed", "volume"), count("done_event_lost", "volume")] == [1.0; 2]
    });
    for (series, gib) in [
        (r#"freed_bytes_total{kind="volume"}"#, 3),
        (r#"freed_bytes_by_cause_total{cause="teardown_missed"}"#, 3),
        (r#"freed_bytes_by_cause_total{cause="done_event_lost"}"#, 0),
    ] {
        assert_eq!(daemon.metric(series), (gib * GIB) as f64, "{series}");
    }
    daemon.stop().exits(0);

    // As 0.2 wrote one, forty days ago.
    let (mut old, then) = (retained.journal().remove(0), minutes_from_now(-40 * DAY));
    ["cause", "workflow", "creator", "ended_at"].iter().for_each(|field| drop(old.remove(field)));
    let bucket = doc! { "kind": "bucket", "name": "old", "location": "main", "uid": "1" };
    old.extend(doc! { "_id": "old", "group": new_id(), "resource": bucket, "updated_at": then });
    site.insert("oc_watchdog_journal", old);

    let report = site.json("report").exits(0).json();
    assert_eq!(shares(&report["freed"], "creator"), ["ada 1 3", "bob 1 0"]);
    assert_eq!(shares(&report["freed"], "cause"), ["teardown_missed 1 3", "done_event_lost 1 0"]);
    assert_eq!([&report["freed"]["bytes"], &report["freed"]["bytes_left_on_disk"]], [3 * GIB, GIB]);
    assert_eq!(
        [shares(&report["held"], "creator"), shares(&report["held"], "reason")],
        [["bob 1 5"], ["stale 1 5"]]
    );
    let earlier = site.json("report --until 20d").exits(0).json();
    assert_eq!(
        [shares(&earlier["freed"], "creator"), shares(&earlier["freed"], "cause")],
        [["null 1 1"], ["unknown 1 1"]]
    );

    site.watchdog("report")
        .exits(0)
        .prints("3.0 GiB volume capacity in 3 resources of 2 runs")
        .prints("Not freed: 1.0 GiB");
    site.watchdog("report -o csv")
        .exits(0)
        .prints(&format!("\"freed\",\"creator\",\"ada\",1,2,{0},{0}\n", 3 * GIB));
    site.watchdog("report --since 1d --until 2d").exits(2).complains("later than --until");
    site.watchdog("report --since 200d").exits(0).complains("keeps entries for 90 days");
}
