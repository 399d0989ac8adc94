//! Whatever the watchdog will not resolve by itself needs attention: in `list`, on the page, in a
//! metric and in a notice.

use crate::prelude::*;

#[track_caller]
fn assert_needs_attention(site: &Site, run: &Run, code: &str) {
    let hook = site.webhook();
    site.set("bookings.start_grace", "0s");
    let row = site.json(&format!("list --reason {code}")).exits(0).group(run);
    assert_eq!(row["reason"]["code"], code);
    let daemon = site.daemon();
    eventually("a notice is sent", || !hook.notices("needs_attention").is_empty());
    assert_eq!(hook.notices("needs_attention")[0]["groups"], json!([run.id]));
    assert_eq!(daemon.metric("attention_groups"), 1.0);
    assert_eq!(
        daemon.get("/status").json()["attention"]["reasons"][code]["first"][0]["group"],
        run.id
    );
}

#[test]
fn a_running_record_with_no_usable_date() {
    let site = site_with_own_cluster();
    let go_zero = mongodb::bson::DateTime::from_millis(-62_135_596_800_000);
    let dates = doc! { "expected_start_date": go_zero, "expected_end_date": null };
    let run = site.run().booking_with(Started, 0, dates).namespace();
    site.run().running().namespace();
    assert_needs_attention(&site, &run, "no_start_date");
    run.assert_intact();
}

#[test]
fn a_deadline_that_keeps_starting_again() {
    let site = site_with_own_cluster().with_default_waits();
    let [run, settling] = [(); 2].map(|()| site.run().ended(3).volume());
    let time = site.shift_time();
    for _ in 0..5 {
        settling.clone().ended(4);
        site.settle();
    }
    for day in 1..=3 {
        assert_eq!(site.json("list --reason restarting").exits(0).json()["groups"], json!([]));
        time.set(day * DAY);
        run.clone().ended(4);
        site.settle();
    }
    assert_needs_attention(&site, &run, "restarting");
}

#[test]
fn a_resource_that_is_there_for_the_third_time() {
    let site = site_with_own_cluster().with_default_waits();
    let (run, time) = (site.run().ended(3), site.shift_time());
    for day in [0, 2] {
        let run = run.clone().dead_node();
        time.set(day * DAY);
        assert_eq!(site.settle().group(&run)["notes"], json!([]));
        time.set((day + 2) * DAY);
        site.settle();
        run.assert_gone();
    }
    let run = run.dead_node();
    site.watchdog("scan --apply").exits(0).prints("was deleted 2 times");
    assert_needs_attention(&site, &run, "comes_back");
}

#[test]
fn runs_that_need_attention_later_are_in_the_next_digest() {
    let site = site_with_own_cluster();
    site.set("bookings.start_grace", "0s");
    site.run().running().namespace();
    site.run().dead_node();
    let (hook, time) = (site.webhook(), site.shift_time());
    site.set("notify.ahead", "2h");
    let daemon = site.daemon();
    eventually("the first is sent", || hook.notices("needs_attention").len() == 1);
    let mut later =
        Vec::from_iter(several(20, || site.run().dead_node()).into_iter().map(|it| it.id));
    later.sort();
    eventually("they are seen", || daemon.metric("attention_groups") == 21.0);

    time.set(61);
    eventually("the twenty are sent", || hook.notices("needs_attention").len() == 2);
    let notice = &hook.notices("needs_attention")[1];
    assert_eq!(notice["groups"], json!(later));
    assert!(notice["why"].as_str().unwrap().contains("20 more runs, 21 in all"), "{notice}");
}

#[test]
fn a_pause_without_an_end_is_sent_again_each_day_and_when_a_restore_brings_it_back() {
    let site = site_with_own_cluster();
    let (hook, time) = (site.webhook(), site.shift_time());
    let _daemon = site.daemon();
    let until_sent = |paused, resumed| {
        eventually("it is sent", || {
            ["paused", "resumed"].map(|it| hook.notices(it).len()) == [paused, resumed]
        });
    };
    site.watchdog("pause --reason migration").exits(0);
    until_sent(1, 0);
    time.set(DAY + 1);
    until_sent(2, 0);

    let (journal, orders) =
        (site.collection("oc_watchdog_journal"), doc! { "order.id": { "$exists": true } });
    let backup = site.find("oc_watchdog_journal", orders.clone());
    site.watchdog("resume").exits(0);
    until_sent(2, 1);
    wait(journal.delete_many(orders)).unwrap();
    site.insert_many("oc_watchdog_journal", backup);
    until_sent(3, 1);
    site.watchdog("resume").exits(0);
    until_sent(3, 2);
}

#[test]
fn many_runs_that_expire_together_suggest_that_the_scheduler_is_down() {
    let site = site_with_own_cluster();
    site.set("bookings.start_grace", "0s");
    let (hook, daemon) = (site.webhook(), site.daemon());
    let expire = |count| {
        let runs = several(count, || site.run().booking(Scheduled));
        eventually("they are expired", || runs.iter().all(|it| it.booking_states() == [Failure]));
        daemon.until_scanned(2);
        daemon.get("/status").json()["headline"].as_str().unwrap().to_owned()
    };
    assert!(!expire(9).contains("scheduler"));
    assert!(expire(21).contains("The scheduler may be down: bookings of 30 runs expired"));
    eventually("it is sent", || hook.notices("many_expired").len() == 1);
}
