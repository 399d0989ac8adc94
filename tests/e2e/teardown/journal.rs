//! The journal, and `history`.

use crate::prelude::*;

const JOURNAL: &str = "oc_watchdog_journal";

#[test]
fn a_delete_is_recorded_before_it_is_sent_with_what_justified_it() {
    let site = Site::shared();
    site.set("journal.instance", "watchdog-1");
    let run = site.run().finished().volume();
    let options = json!({ "spec": { "mountOptions": ["vers=3", format!("password={}", Minio::secret_key())] } });
    site.cluster.patch(run.path("volume"), options);
    let uid = run.object("volume")["metadata"]["uid"].take();
    let (proxy, watcher, (sender, when_sent)) =
        (site.proxy_cluster(), run.clone(), std::sync::mpsc::channel());
    proxy.before("DELETE", "", move || sender.send(outcomes(&watcher)).unwrap());
    site.settle();
    assert_eq!(when_sent.try_recv().unwrap(), ["open"]);

    let entry = site.json("history").exits(0).json()["entries"][0].take();
    let resource = json!({ "kind": "volume", "name": format!("scratch-{}", run.id), "location": null, "uid": uid });
    assert_eq!(entry["resource"], resource);
    for (field, value) in [
        ("outcome", "done"),
        ("instance", "watchdog-1"),
        ("group", &run.id),
        ("authority", "verdict"),
    ] {
        assert_eq!(entry[field], value);
    }
    let booking = entry["records"]
        .as_array()
        .unwrap()
        .iter()
        .find(|record| record["kind"] == "booking")
        .unwrap();
    assert_eq!(
        (booking["id"].as_str(), &booking["state"]),
        (run.bookings()[0].get_str("_id").ok(), &json!("SUCCESS"))
    );
    let manifest: Value = serde_json::from_str(entry["manifest"].as_str().unwrap()).unwrap();
    assert_eq!(manifest["spec"]["csi"]["volumeHandle"], format!("disk-scratch-{}", run.id));
    assert_eq!(manifest["spec"]["mountOptions"], json!(["vers=3", "(redacted)"]));
}

#[test]
fn entries_are_versioned_and_expire_after_ninety_days() {
    let site = Site::shared();
    let run = site.run().booking(Scheduled);
    site.settle();
    let [entry] = run.journal().try_into().unwrap();
    let [at, expires_at] =
        ["at", "expires_at"].map(|field| entry.get_datetime(field).unwrap().timestamp_millis());
    assert_eq!((entry.get_i32("v").unwrap(), expires_at - at), (3, 90 * DAY * 60_000));
    let indexes =
        wait(site.database.run_command(doc! { "listIndexes": JOURNAL })).unwrap().to_string();
    assert!(indexes.contains(r#""name": "expires_at_1", "expireAfterSeconds": 0"#), "{indexes}");
}

#[test]
fn nothing_is_written_while_the_journal_cannot_be() {
    let site = site_with_own_mongo();
    let finished = site.run().finished().namespace().bucket().account();
    let overdue = site.run().booking(Scheduled);
    let _ = site.mongo.fail(doc! { "failCommands": ["insert"], "errorCode": 14031 });
    for scan in ["bookings", "infra"] {
        site.watchdog(&format!("scan --apply --only {scan}"))
            .exits(1)
            .complains("cannot write the journal");
    }
    finished.assert_intact();
    assert_eq!(overdue.booking_states(), [Scheduled]);
}

#[test]
fn retries_share_one_entry() {
    let site = Site::shared();
    let run = site.run().finished().dead_node();
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| refusal(500, "not now").filter(|_| call.method == "DELETE"));
    site.watchdog("scan --apply").exits(1);
    site.watchdog("scan --apply").exits(1);
    site.watchdog("history").exits(0).prints("2 attempts").prints("not now");
    proxy.behave();
    site.settle();
    let [entry] = run.journal().try_into().unwrap();
    assert_eq!(
        (entry.get_str("outcome").unwrap(), entry.get("attempts").unwrap().to_string()),
        ("done", "3".into())
    );
}

#[test]
fn entries_left_open_are_settled_by_what_a_later_scan_sees() {
    let site = Site::shared();
    let [gone, revived] = [(); 2].map(|()| site.run().finished().dead_node());
    let expired = site.run().booking(Scheduled);
    let proxy = site.proxy_cluster();
    proxy.meddle(|call| refusal(500, "not now").filter(|_| call.method == "DELETE"));
    site.watchdog("scan --apply").exits(1);
    site.update(JOURNAL, doc! {}, doc! { "outcome": "open" });
    site.cluster.delete(gone.path("node"));
    revived.turn(Started);
    site.settle();
    assert_eq!([&gone, &revived, &expired].map(outcomes), [["done"], ["withdrawn"], ["done"]]);
}

#[test]
fn expiries_left_open_are_settled_however_many_closed_bookings_follow_them() {
    let site = Site::shared();
    let schedule = (0..30).fold(site.run(), |run, _| run.booking(Scheduled));
    site.settle();
    site.update(JOURNAL, doc! {}, doc! { "outcome": "open" });
    site.settle();
    assert_eq!(outcomes(&schedule), ["done"; 30]);
}

#[test]
fn a_done_entry_is_no_reason_to_skip_a_late_arrival() {
    let site = Site::shared();
    let run = site.run().finished().dead_node().bucket();
    site.settle();
    let run = run.dead_node().bucket();
    site.settle();
    run.assert_gone();
    assert_eq!(outcomes(&run), ["done"; 4]);
}

#[test]
fn history_gives_one_scans_deletes_one_heading() {
    let site = Site::shared();
    site.run().finished().dead_node().bucket();
    site.set("minio.main.account_parents", json!([]));
    site.settle();
    let history = site.watchdog("history").exits(0).stdout;
    assert_eq!([history.matches("because").count(), history.matches("done").count()], [1, 2]);
}

#[test]
fn history_filters_by_group_name_time_and_count() {
    let site = Site::shared();
    let (old, new) = (site.run().booking(Scheduled).dead_node(), site.run().finished().dead_node());
    site.settle();
    site.update(
        JOURNAL,
        doc! { "group": &old.id },
        doc! { "at": minutes_from_now(-DAY), "updated_at": minutes_from_now(-DAY) },
    );
    let groups = |arguments: &str| -> Vec<String> {
        let entries = site.json(&format!("history {arguments}")).exits(0).json()["entries"].take();
        entries
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["group"].as_str().unwrap().to_owned())
            .collect()
    };
    assert_eq!(groups(""), [&*old.id, &old.id, &new.id]);
    assert_eq!(groups(&old.id), [&*old.id, &old.id]);
    for arguments in ["--since 2h", "--limit 1", &new.node_name()] {
        assert_eq!(groups(arguments), [&*new.id], "{arguments}");
    }
    site.watchdog(&format!("history {}", old.id))
        .exits(0)
        .prints("(SCHEDULED to FAILURE)")
        .prints("delete node");
}

#[test]
fn a_version_1_entry_and_clock_stay_readable() {
    let site = Site::shared();
    site.set("retention.volume", "1h");
    let (run, then) = (site.run().finished().volume(), minutes_from_now(0));
    let time = site.shift_time();
    time.set(90);
    let latest_start = run.bookings()[0].get("expected_start_date").cloned();
    site.insert("oc_watchdog_retention", doc! { "_id": &run.id, "v": 1, "finished_since": then, "records": 2_i64, "latest_start": latest_start });
    site.insert(JOURNAL, doc! {
        "_id": format!("node/{}/-/old-node/u1", run.id), "v": 1, "at": then, "updated_at": then,
        "expires_at": minutes_from_now(DAY), "attempts": 1_i64, "outcome": "accepted", "detail": null,
        "instance": "host/1", "group": &run.id, "authority": "verdict", "action": "delete",
        "resource": { "kind": "node", "name": "old-node", "location": null, "uid": "u1" }, "why": "it ended",
        "records": [{ "kind": "booking", "id": "b1", "state": "SUCCESS", "start": "2026-01-01T00:00:00Z" }], "record_count": 1_i64,
    });
    site.insert(
        JOURNAL,
        doc! { "_id": "from-the-future", "v": 2, "outcome": "open", "updated_at": then },
    );
    let result = site.settle().prints("warning period");
    assert_eq!(result.lines(&run), ["node gone", "volume kept retained"]);
    time.set(151);
    assert_eq!(site.settle().lines(&run), ["volume gone"]);
    site.watchdog("history")
        .exits(0)
        .prints("done       delete node old-node")
        .complains("from-the-future is unreadable");
}
