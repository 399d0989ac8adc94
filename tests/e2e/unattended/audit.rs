//! The audit trail: who ordered what, and what was deleted when.

use crate::prelude::*;

#[test]
fn every_order_takes_a_name_and_history_gives_a_period_as_csv() {
    let site = site_for_crowds();
    site.set("journal.instance", "dc1");
    let (run, time) =
        (site.run().stale().described("=cmd|tides", "ada").dead_node(), site.shift_time());
    for order in [
        "pause --reason upgrade",
        "resume",
        &format!("keep {}", run.id),
        &format!("keep {} --clear", run.id),
    ] {
        with_name(&site, &format!("{order} --by"), " Zoë Martin ").exits(0);
    }
    time.set(3 * DAY);
    site.watchdog(&format!("release {} --apply --by bob", run.id)).exits(0);
    with_name(&site, "resume --by", " ").exits(2).complains("must not be empty");

    let tomorrow = minutes_from_now(DAY).try_to_rfc3339_string().unwrap();
    let rows = |period: &str| {
        let printed = site.watchdog(&format!("history {period} --output csv")).exits(0).stdout;
        let mut reader = csv::Reader::from_reader(printed.as_bytes());
        let rows = reader.deserialize::<std::collections::BTreeMap<String, String>>();
        let cells = |row: std::collections::BTreeMap<String, String>| {
            ["action", "by", "workflow"].map(|it| &*row[it]).join(" ")
        };
        Vec::from_iter(rows.map(|row| cells(row.unwrap())))
    };
    let by_zoe =
        ["pause", "resume", "keep", "clear_keep"].map(|it| format!("{it} Zoë Martin on dc1 "));
    assert_eq!(rows(&format!("--until {tomorrow}")), by_zoe);
    assert_eq!(
        rows(&format!("--since {tomorrow}")),
        ["release bob on dc1 ", "delete dc1 '=cmd|tides"]
    );
    site.watchdog("history --since 1d --until 2d").exits(2).complains("later than --until");
}

#[test]
fn history_shows_each_delete_under_its_own_time() {
    let site = site_for_crowds();
    let run = site.run().finished().dead_node().bucket();
    let (proxy, time) = (site.proxy_cluster(), site.shift_time());
    proxy.meddle(|call| refusal(403, "a policy denies it").filter(|_| call.method == "DELETE"));
    site.watchdog("scan --apply").exits(1);
    proxy.behave();
    time.set(3 * DAY);
    site.watchdog("scan --apply").exits(0);

    let printed = site.watchdog("history").exits(0).stdout;
    let day = &minutes_from_now(3 * DAY).try_to_rfc3339_string().unwrap()[..10];
    let (earlier, later) =
        printed.split_once(&format!("\n{day}")).unwrap_or_else(|| panic!("{printed}"));
    assert!(earlier.contains("delete bucket") && later.contains(&run.node_name()), "{printed}");
}
