//! Records as nobody meant them. One that cannot be read holds its own run and no other.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, DateTime};

use crate::prelude::*;

#[test]
fn an_unreadable_record_holds_only_its_own_group() {
    let site = Site::shared();
    let damages = [
        doc! { "state": "SUCCESS" },
        doc! { "state": 4.5 },
        doc! { "state": f64::NAN },
        doc! { "state": 99 },
        doc! { "state": [4] },
        doc! { "expected_start_date": "2026-01-01" },
        doc! { "expected_end_date": 17 },
        doc! { "resource_type": "storage" },
        doc! { "dest_peer_id": { "$ne": 1 } },
        doc! { "_id": 7 },
    ];
    let damaged = damages
        .map(|fields| site.run().booking(Scheduled).booking_with(Success, -10, fields).dead_node());
    let sound = site.run().booking(Scheduled).dead_node();
    let result = site.settle();
    for run in &damaged {
        assert_eq!(
            result.lines(run),
            ["booking kept unreadable_record", "node kept unreadable_record"]
        );
        run.assert_intact();
    }
    sound.assert_gone();
}

#[test]
fn a_record_with_a_list_of_groups_holds_each_and_one_with_none_is_reported() {
    let site = Site::shared();
    let [first, second] = [(); 2].map(|()| site.run().finished().dead_node());
    site.insert("booking", doc! { "executions_id": [&first.id, &second.id], "state": Started });
    site.run().booking_with(Scheduled, -10, doc! { "executions_id": Bson::Null });
    site.settle().complains("waiting bookings that have no executions_id are never expired: 1");
    assert_eq!(count_intact(&[first, second]), 2);
}

#[test]
fn go_spellings_of_numbers_and_object_ids_are_read() {
    let site = Site::shared();
    let spellings = [
        doc! { "state": 1_i64 },
        doc! { "state": 1.0 },
        doc! { "state": Bson::Null },
        doc! { "_id": ObjectId::new() },
    ];
    let runs = spellings.map(|fields| site.run().booking_with(Scheduled, -10, fields).dead_node());
    let stateless = site.run().dead_node();
    site.insert(
        "booking",
        doc! { "executions_id": &stateless.id, "expected_start_date": minutes_from_now(-10) },
    );
    site.settle();
    let states: Vec<_> = runs
        .iter()
        .chain([&stateless])
        .inspect(|run| run.assert_gone())
        .flat_map(Run::booking_states)
        .collect();
    assert_eq!(states, [Failure, Failure, Forgotten, Failure, Forgotten]);
}

#[test]
fn absurd_dates_are_never_overdue() {
    let site = Site::shared();
    let dated = |date: Bson| {
        let dates = doc! { "expected_start_date": &date, "expected_end_date": date };
        site.run().booking_with(Scheduled, 0, dates).dead_node()
    };
    let unset =
        [DateTime::MIN, DateTime::from_millis(-62_135_596_800_000), DateTime::from_millis(0)];
    let unset: Vec<_> = unset.map(Bson::from).into_iter().chain([Bson::Null]).map(dated).collect();
    let distant = dated(DateTime::MAX.into());
    let result = site.settle();
    assert!(
        unset.iter().all(|run| result.group(run)["notes"][0]["code"] == "no_start_date"),
        "{result}"
    );
    for run in unset.iter().chain([&distant]) {
        site.watchdog(&format!("explain {}", run.id)).exits(0);
        assert_eq!(run.booking_states(), [Scheduled]);
        run.assert_intact();
    }
}

#[test]
fn one_running_record_among_a_hundred_thousand_holds_the_group() {
    let site = Site::shared();
    site.set("limits.call_timeout", "2m");
    let run = site.run().dead_node();
    let history: Vec<_> =
        (0..100_000).map(|age| run.booking_document(Success, -100 - age)).collect();
    wait(site.collection("booking").insert_many(history)).unwrap();
    let run = run.booking(Started);
    site.settle();
    run.assert_intact();

    site.update("booking", doc! { "state": Started }, doc! { "state": Scheduled });
    assert_eq!(site.settle().lines(&run), ["booking expired", "node gone"]);
    assert!(run.journal().iter().all(|entry| entry.get_array("records").unwrap().len() == 20));
}

#[test]
fn outside_text_cannot_steer_a_terminal_or_forge_a_log_line() {
    let site = Site::shared();
    let hostile = "x\u{1b}[2J\nINFO forged/../..";
    site.run_named(hostile).booking_with(Scheduled, -10, doc! { "_id": hostile });
    site.run().finished().dead_node().keep("node", hostile);
    site.set("bookings.start_grace", "1s");
    let plan = site.watchdog("scan").exits(0);
    let daemon = site.daemon();
    daemon.until_logged("expired");
    for outcome in [plan, daemon.stop(), site.watchdog("history").exits(0)] {
        assert!(
            outcome.mentions("forged")
                && !outcome.mentions("\u{1b}")
                && !outcome.mentions("\nINFO forged"),
            "{outcome}"
        );
    }
}

/// Every kind of value, in every field that is read, of one closed record of a running run.
#[test]
fn the_summary_and_the_full_records_give_the_same_verdict() {
    let site = site_with_own_cluster();
    site.set("schema.fields.expected_end_date", "timing.end");
    let date = minutes_from_now(-DAY);
    let values = mongodb::bson::bson!([
        null, 4, 4_i64, 4.0, 4.5, "4", true, date, ObjectId::new(), [], [4], [date], ["a"],
        { "end": date }, { "end": 4 }, [{ "end": date }], Bson::Decimal128("4".parse().unwrap()), Bson::Undefined,
    ]);
    let of_bookings = [
        "_id",
        "state",
        "expected_start_date",
        "timing",
        "resource_type",
        "resource_id",
        "dest_peer_id",
    ];
    let fields = of_bookings.map(|field| ("booking", field)).into_iter();
    let fields =
        fields.chain(["state", "execution_date"].map(|field| ("workflow_execution", field)));
    let cases: Vec<_> = fields
        .flat_map(|field| values.as_array().unwrap().iter().map(move |value| (field, value)))
        .collect();
    let runs = in_parallel(&cases, |((collection, field), value)| {
        let run = site.run().booking(Started).dead_node();
        let mut closed = run.booking_document(Success, -DAY);
        closed.insert(*field, *value);
        // MongoDB itself refuses some of these as an `_id`, which leaves that run undamaged.
        let _ = wait(site.collection(collection).insert_one(closed));
        run
    });
    let verdicts = || {
        let report = site.json("scan --only infra").exits(0).json();
        let groups = report["groups"].as_array().unwrap().iter();
        let listed =
            groups.map(|group| format!("{} {} {}", group["id"], group["verdict"], group["why"]));
        (listed.collect::<Vec<_>>(), report["live_groups"].as_u64().unwrap())
    };
    let by_summary = verdicts();

    // An unsettled entry makes a scan read its run in full.
    let resource = doc! { "kind": "secret", "name": "old", "location": null, "uid": "u1" };
    let entry = |run: &Run| {
        doc! { "group": &run.id, "outcome": "open", "updated_at": date, "action": "delete", "resource": &resource }
    };
    site.insert_many("oc_watchdog_journal", runs.iter().map(entry));
    assert_eq!(verdicts(), by_summary);
    let count = |verdict| by_summary.0.iter().filter(|line| line.contains(verdict)).count();
    assert!(count("unknown") > 100 && count("finished") > 3 && by_summary.1 > 20, "{by_summary:?}");
}
