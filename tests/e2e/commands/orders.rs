//! `pause`, `resume`, `keep` and a standing `release` bind every instance and command.

use crate::prelude::*;

const JOURNAL: &str = "oc_watchdog_journal";

fn orders(site: &Site) -> Vec<Value> {
    serde_json::from_value(site.json("history").exits(0).json()["orders"].take()).unwrap()
}

#[test]
fn a_pause_stops_every_expiry_and_delete_until_resume() {
    let site = site_for_crowds();
    let finished = site.run().finished().dead_node().bucket().account();
    let (overdue, stale) = (site.run().booking(Scheduled), site.run().stale().dead_node());
    site.watchdog("pause --reason migration").exits(0);

    let result = site.settle();
    let paused = ["node", "account", "bucket"].map(|kind| format!("{kind} kept paused"));
    assert_eq!(result.lines(&finished), paused);
    assert_eq!(result.lines(&overdue), ["booking kept paused"]);
    site.watchdog(&format!("release {} --apply", stale.id)).exits(1).complains("pause");
    site.watchdog("release --all stale --apply").exits(1).complains("pause");
    finished.assert_intact();
    assert_eq!(overdue.booking_states(), [Scheduled]);

    site.watchdog("resume").exits(0);
    site.settle();
    finished.assert_gone();
    assert_eq!(overdue.booking_states(), [Failure]);
    stale.assert_intact();
}

#[test]
fn a_pause_leads_every_commands_output() {
    let site = site_for_crowds();
    let id = site.run().stale().dead_node().id;
    site.watchdog("pause --reason migration").exits(0);
    let [pause] = pauses(&site).try_into().unwrap();
    assert_eq!([&pause["kind"], &pause["why"]], ["pause", "migration"]);
    for command in ["scan", "history", &format!("explain {id}")] {
        assert_eq!(site.json(command).exits(0).json()["pauses"], json!([pause]), "{command}");
    }
    let start = format!("PAUSED by {} since ", pause["by"].as_str().unwrap());
    for command in ["scan", "history", &format!("explain {id}"), &format!("keep {id}"), "doctor"] {
        let result = site.watchdog(command).exits(0);
        let first = result.stdout.lines().next().unwrap();
        assert!(first.starts_with(&start) && first.ends_with(": migration"), "{command}: {first}");
    }
}

#[test]
fn a_pause_needs_a_reason_and_one_with_a_time_ends_by_itself() {
    let site = site_for_crowds();
    let run = site.run().finished().dead_node();
    site.watchdog("pause").exits(2).complains("--reason");
    site.watchdog("pause --reason upgrade --for soon").exits(2).complains("soon");
    site.watchdog("pause --reason upgrade --for 1s").exits(0);
    eventually("it has ended", || pauses(&site).is_empty());
    let [pause] = orders(&site).try_into().unwrap();
    assert_eq!(time(&pause["until"]).as_second() - time(&pause["at"]).as_second(), 1);
    site.settle();
    run.assert_gone();
}

#[test]
fn resume_shows_and_ends_every_pause() {
    let site = site_for_crowds();
    site.watchdog("pause --reason migration").exits(0);
    site.watchdog("pause --reason audit --for 1h").exits(0);
    assert_eq!(pauses(&site).len(), 2);
    site.watchdog("resume").exits(0).prints("migration").prints("audit");
    assert_eq!(pauses(&site), [Value::Null; 0]);
}

#[test]
fn history_shows_each_order_with_who_and_why_and_the_released_role_can_write_them() {
    let site = site_for_crowds();
    let id = site.run().stale().dead_node().id;
    let profile = site.profile(|| {
        for command in [
            "pause --reason migration",
            "resume",
            &format!("keep {id} --reason audit"),
            &format!("keep {id} --clear"),
            &format!("release {id} --apply --reason abandoned"),
        ] {
            assert!(site.json(command).exits(0).json().is_object());
        }
    });
    let mut orders = orders(&site);
    orders.sort_by_key(|order| order["kind"].to_string());
    let field = |name: &str| Value::from_iter(orders.iter().map(|order| order[name].clone()));
    assert_eq!(field("kind"), json!(["clear_keep", "keep", "pause", "release", "resume"]));
    assert_eq!(field("group"), json!([id, id, null, id, null]));
    assert!(orders.iter().all(|order| order["by"].as_str().is_some_and(|by| !by.is_empty())));
    let table = site.watchdog("history").exits(0).prints(orders[0]["by"].as_str().unwrap());
    table.prints("migration").prints("audit").prints("abandoned");

    // That role may insert into the journal and update it, and may not remove from it.
    for command in &profile.0 {
        let [op, collection] = ["op", "ns"].map(|field| command.get_str(field).unwrap());
        let is_allowed = match op {
            "insert" | "update" => collection.contains("oc_watchdog_"),
            "remove" => collection.ends_with("oc_watchdog_retention"),
            _ => true,
        };
        assert!(is_allowed, "{op} on {collection}");
    }
}

#[test]
fn an_order_that_stands_does_not_expire_from_the_journal() {
    let site = site_for_crowds();
    let id = site.run().finished().dead_node().id;
    site.watchdog(&format!("keep {id}")).exits(0);
    site.watchdog("pause --reason migration").exits(0);
    let stored = site.find(JOURNAL, doc! { "_id": { "$regex": "^order/" } });
    assert_eq!(stored.len(), 2);
    assert!(stored.iter().all(|order| order.get_datetime("expires_at").is_err()), "{stored:?}");
}

#[test]
fn an_order_binds_a_scan_that_is_already_deleting() {
    for (order, line) in
        [("pause --reason stop", "node kept paused"), ("keep ID", "node kept keep_order")]
    {
        let site = site_for_crowds();
        let run = site.run().finished().dead_node();
        let (proxy, racer, order) =
            (site.proxy_cluster(), site.clone(), order.replace("ID", &run.id));
        before_the_retry(&proxy, move || drop(racer.watchdog(&order).exits(0)));
        assert_eq!(site.json("scan --apply").exits(0).lines(&run), [line]);
        run.assert_intact();
    }
}

#[test]
fn a_daemon_writes_a_pause_and_a_keep_again_after_a_restore_but_not_after_their_end() {
    let site = site_for_crowds();
    site.watchdog("pause --reason earlier").exits(0);
    site.watchdog("resume").exits(0);
    let [kept, due] = [(); 2].map(|()| site.run().finished().dead_node());
    let backup = site.back_up();
    site.watchdog(&format!("keep {}", kept.id)).exits(0);
    site.watchdog("pause --reason restore").exits(0);
    let daemon = site.daemon();
    daemon.until_scanned(1);

    site.restore(&backup, "*");
    daemon.until_scanned(3);
    due.assert_intact();
    assert_eq!(Vec::from_iter(pauses(&site).iter().map(|pause| &pause["why"])), ["restore"]);

    site.watchdog("resume").exits(0);
    eventually("the other group is gone", || due.is_gone());
    assert_eq!(site.json("scan").exits(0).lines(&kept), ["node kept keep_order"]);
    site.watchdog(&format!("keep {} --clear", kept.id)).exits(0);
    eventually("the kept group is gone", || kept.is_gone());
}

#[test]
fn a_keep_holds_a_whole_group_without_a_namespace_until_it_is_cleared() {
    let site = site_for_crowds();
    let run = site.run().running().dead_node().bucket().account();
    let other = site.run().finished().dead_node();
    site.watchdog(&format!("keep {} --reason audit", run.id)).exits(0);
    run.turn(Success);
    let kept = ["node", "account", "bucket"].map(|kind| format!("{kind} kept keep_order"));
    assert_eq!(site.settle().prints("audit").lines(&run), kept);
    run.assert_intact();
    other.assert_gone();

    site.watchdog(&format!("keep {} --clear", run.id)).exits(0);
    site.settle();
    run.assert_gone();
}

#[test]
fn a_keep_with_a_time_ends_by_itself() {
    let site = site_for_crowds();
    let [long, short] = ["1h", "1s"].map(|period| {
        let run = site.run().finished().dead_node();
        site.watchdog(&format!("keep {} --for {period}", run.id)).exits(0);
        run
    });
    eventually("the short one has ended", || site.settle().lines(&short) == ["node gone"]);
    let reason = site.settle().group(&long)["resources"][0]["reason"].take();
    assert_eq!(reason["code"], "keep_order");
    assert!(time(&reason["until"]) > jiff::Timestamp::now());
}

#[test]
fn a_later_scan_takes_the_volume_that_a_release_had_to_wait_for() {
    let site = Site::shared();
    let run = site.run().namespace().volume().claim();
    site.watchdog(&format!("release {} --apply", run.id)).exits(0);
    eventually("the namespace is gone", || run.left() == ["volume"]);
    site.settle();
    run.assert_gone();
    assert!(run.journal().iter().all(|entry| entry.get_str("authority").unwrap() == "operator"));
}

#[test]
fn a_release_does_not_cover_what_a_marker_or_a_keep_held() {
    let site = site_for_crowds();
    let marked = site.run().stale().dead_node().keep("node", "true");
    let kept = site.run().stale().dead_node();
    site.watchdog(&format!("keep {}", kept.id)).exits(0);
    for (run, line) in [(&marked, "node kept keep_marker"), (&kept, "node kept keep_order")] {
        assert_eq!(site.json(&format!("release {} --apply", run.id)).exits(1).lines(run), [line]);
    }
    let marked = marked.keep("node", "false");
    site.watchdog(&format!("keep {} --clear", kept.id)).exits(0);
    let result = site.settle();
    assert_eq!([&marked, &kept].map(|run| result.lines(run).concat()), ["node kept stale"; 2]);
}

#[test]
fn a_release_covers_only_what_it_saw_and_lapses_with_a_new_record_or_pod() {
    let site = site_for_crowds();
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| refusal(500, "webhook is down").filter(|_| call.method == "DELETE"));
    let [unchanged, rebooked, relaunched] = [(); 3].map(|()| {
        let run = site.run().stale().namespace();
        site.watchdog(&format!("release {} --apply", run.id)).exits(1);
        run
    });
    proxy.behave();
    // A pod's creation time is in whole seconds.
    std::thread::sleep(Duration::from_secs(1));
    let (unchanged, rebooked) = (unchanged.dead_node(), rebooked.stale());
    let relaunched = relaunched.pod("Pending");
    site.watchdog("scan --apply").exits(0);
    assert_eq!(unchanged.left(), ["namespace…", "node"]);
    rebooked.assert_intact();
    relaunched.assert_intact();
}

#[test]
fn an_order_that_cannot_be_read_holds_what_it_might_cover_and_doctors_remedy_works() {
    let stored = |kind: &str, group: &str, rest: mongodb::bson::Document| {
        let mut order = doc! { "id": "odd", "at": "2026-01-01T00:00:00Z", "by": "ops", "kind": kind, "group": group, "tripped_by": [] };
        order.extend(rest);
        mongodb::bson::Bson::from(order)
    };
    for (case, holds_the_site) in (0..5).zip([true, true, true, false, false]) {
        let site = site_for_crowds();
        let [run, other] = [(); 2].map(|()| site.run().finished().dead_node());
        let order = match case {
            0 => stored("pause", "", doc! { "ended": false }),
            1 => "a pause".into(),
            2 => stored("keep", "which one?", doc! {}),
            3 => stored("keep", &run.id, doc! { "until": "next week" }),
            _ => stored("keep", &run.id.to_uppercase(), doc! {}),
        };
        site.insert(JOURNAL, doc! { "_id": "order/odd", "v": 1, "order": order });
        site.settle().complains("order/odd is unreadable");
        assert_eq!((run.is_intact(), other.is_intact()), (true, holds_the_site), "case {case}");

        let doctor = site.watchdog("doctor").exits(1).prints("order/odd is unreadable");
        let remedy = doctor.stdout.lines().find(|line| line.contains("ends it")).unwrap();
        paste(remedy).exits(0);
        site.watchdog("doctor").exits(0);
        site.settle();
        run.assert_gone();
    }
}
