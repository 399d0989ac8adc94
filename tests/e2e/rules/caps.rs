//! The caps on a scan, and back-off.

use crate::prelude::*;

#[test]
fn the_teardown_cap_defers_the_rest_and_pending_or_kept_groups_do_not_use_it() {
    let site = site_with_own_cluster();
    site.set("limits.teardowns_per_scan", 2);
    let runs = finished_namespaces(&site, 5);
    site.run_named(&format!("0000{}", &new_id()[4..]))
        .finished()
        .namespace()
        .keep("namespace", "true");
    for intact in [3, 1, 0] {
        let totals = site.json("scan --apply").exits(0).json()["totals"].take();
        assert_eq!((count_intact(&runs), &totals["deferred"]), (intact, &json!(intact)));
    }
}

#[test]
fn waiting_has_one_cap_for_all_its_passes() {
    let site = Site::shared();
    site.set("limits.teardowns_per_scan", 1);
    let runs =
        in_parallel(&[(); 3], |()| site.run().finished().namespace().volume().claim().bucket());
    site.settle().prints("cap_reached");
    assert_eq!((count_intact(&runs), runs.iter().filter(|run| run.is_gone()).count()), (2, 1));
}

#[test]
fn the_expiry_cap_defers_the_rest() {
    let site = Site::shared();
    site.set("limits.expiries_per_scan", 2);
    let run = site.run().booking(Scheduled).booking(Scheduled).booking(Scheduled).dead_node();
    let lines = site.settle().lines(&run);
    assert_eq!(
        lines,
        [
            "booking deferred cap_reached",
            "booking expired",
            "booking expired",
            "node deferred awaiting_expiry"
        ]
    );
    assert_eq!(site.settle().lines(&run), ["booking expired", "node gone"]);
}

#[test]
fn three_hundred_failing_groups_do_not_starve_healthy_ones() {
    let site = site_with_own_cluster();
    let named = |first: &str| {
        site.run_named(&format!("{first}{}", &new_id()[first.len()..])).booking(Success).namespace()
    };
    let failing = in_parallel(&[(); 300], |()| named("0bad"));
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| refusal(500, "denied by a webhook").filter(|_| call.is("DELETE", "/0bad")));

    // They sort last, so the first scan spends its cap of 200 before it reaches them.
    let healthy = in_parallel(&[(); 5], |()| named("f"));
    site.watchdog("scan --apply").exits(1);
    site.watchdog("scan --apply").exits(1);
    assert_eq!(count_intact(&healthy), 0);
    let late = named("f");
    site.watchdog("scan --apply").exits(1);
    assert_eq!(late.left(), ["namespace…"]);
    assert_eq!(proxy.count("DELETE", ""), 600, "a one-shot scan does not back off");

    let daemon = site.daemon();
    eventually("all have backed off", || {
        daemon.metric(r#"backlog_groups{reason="backing_off"}"#) == 300.0
    });
    let late = named("f");
    eventually("the newcomer is served", || !late.is_intact());
    assert_eq!(count_intact(&failing), 300);
}
