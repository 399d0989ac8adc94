//! What is oversized is refused by name, or holds only its own run.

use crate::prelude::*;

const JOURNAL: &str = "oc_watchdog_journal";

#[test]
fn an_oversized_id_holds_its_own_group_and_no_other() {
    let site = site_for_crowds();
    let huge = |letter: &str| letter.repeat(6 << 20);
    let overdue = site.run().booking_with(Scheduled, -60, doc! { "_id": huge("a") }).dead_node();
    let closed = site.run().booking_with(Success, -60, doc! { "_id": huge("b") }).dead_node();
    site.run().booking_with(Scheduled, -60, doc! { "executions_id": huge("c") });
    let other = site.run().booking_with(Scheduled, -60, doc! {}).dead_node();

    let result =
        site.json("scan --apply").exits(0).prints("_id is longer than the limit of 1024 bytes");
    for run in [&overdue, &closed] {
        assert_eq!(result.lines(run), ["node kept unreadable_record"]);
    }
    assert_eq!((other.booking_states(), other.is_gone()), (vec![Failure], true));
    assert!(result.stdout.len() + result.stderr.len() < 1 << 20);
}

#[test]
fn a_stored_reason_of_any_length_is_cut_and_its_order_still_holds() {
    let site = site_for_crowds();
    let (kept, gone) = (site.run().finished().dead_node(), site.run().finished().dead_node());
    site.watchdog(&format!("keep {} --reason short", kept.id)).exits(0);
    site.settle();
    let huge = "y".repeat(15 << 20);
    site.update(JOURNAL, doc! { "order.group": &kept.id }, doc! { "order.why": &huge });
    site.update(JOURNAL, doc! { "group": &gone.id }, doc! { "why": &huge });
    for command in ["scan --apply", "history", &format!("explain {}", kept.id)] {
        assert!(site.json(command).exits(0).prints("yyy…").stdout.len() < 1 << 20, "{command}");
    }
    kept.assert_intact();
    with_name(&site, "pause --reason", &huge[..100_000]).exits(2).complains("500 bytes");
}

#[test]
fn a_plan_file_or_a_history_past_its_limit_is_refused_by_name() {
    let site = site_for_crowds();
    let run = site.run().finished().dead_node();
    let plan = site.directory.join("plan.json");
    std::fs::File::create(&plan).unwrap().set_len(1 << 30).unwrap();
    site.watchdog(&format!("scan --apply --plan {}", plan.display()))
        .exits(2)
        .complains("limit of 64 MiB");
    site.watchdog(&format!("scan --save {}", plan.display()))
        .exits(2)
        .complains("is not overwritten");

    site.settle();
    site.watchdog("history --limit 4000000000").exits(0).prints(&run.id);
    let [entry] = run.journal().try_into().unwrap();
    site.insert_many(
        JOURNAL,
        (0..50_000).map(|number| {
            let mut copy = entry.clone();
            copy.insert("_id", format!("copy/{number}"));
            copy
        }),
    );
    site.watchdog("history --limit 4000000000").exits(2).complains("limit of 50000 entries");
}

#[test]
fn the_keeps_of_groups_that_are_not_in_hand_stay_on_the_server() {
    let site = site_for_crowds();
    let [kept, stale] = [site.run().finished(), site.run().stale()].map(Run::dead_node);
    let due = site.run().finished().dead_node();
    site.watchdog(&format!("keep {} {}", kept.id, stale.id)).exits(0);
    let [keep] = site.find(JOURNAL, doc! { "order.group": &kept.id }).try_into().unwrap();
    site.insert_many(
        JOURNAL,
        (0..3000).map(|_| {
            let (mut copy, id) = (keep.clone(), new_id());
            copy.insert("_id", format!("order/{id}"));
            copy.get_document_mut("order").unwrap().extend(doc! { "id": id, "group": new_id() });
            copy
        }),
    );
    let profile = site.profile(|| {
        let result = site.json("scan --apply").exits(0);
        assert_eq!([&kept, &stale].map(|run| result.lines(run)), [["node kept keep_order"]; 2]);
    });
    due.assert_gone();
    assert!(profile.sum("nreturned") < 100, "{}", profile.sum("nreturned"));
}

#[test]
fn another_tenants_enormous_pods_stall_no_group() {
    let site = site_with_own_cluster();
    let metadata = |name| json!({ "name": name, "annotations": { "state": "z".repeat(240_000) } });
    in_parallel(&Vec::from_iter(0..300), |number| {
        let spec = json!({ "containers": [{ "name": "main", "image": "step" }] });
        let pod = json!({ "metadata": metadata(format!("pod-{number}")), "spec": spec });
        site.cluster.create("/api/v1/namespaces/default/pods", pod);
    });
    let runs = finished_namespaces(&site, 30);
    let busy = site.run().finished().namespace().pod("Running");
    site.watchdog("scan --apply").exits(0);
    assert_eq!(count_intact(&runs), 0);
    busy.assert_intact();
}
