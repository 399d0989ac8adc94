//! What is nearly a reason to keep is one: a mistyped marker, a late one, a disk not yet erased.

use crate::prelude::*;

#[test]
fn a_key_that_is_nearly_the_markers_holds_and_is_reported() {
    let site = site_for_crowds();
    let marked = |part: &str, key: &str| {
        site.run().finished().dead_node().metadata("node", json!({ part: { key: "true" } }))
    };
    let near = [
        ("labels", "oc-watchdog/Keep"),
        ("labels", "oc-watchdog/kep"),
        ("labels", "oc-wachdog/kepe"),
        ("labels", "oc-watchdog.keep"),
        ("labels", "oc_watchdog_keep"),
        ("annotations", "OC-Watchdog/KEEP"),
        ("annotations", "oc.watchdog/keep"),
    ]
    .map(|(part, key)| (key, marked(part, key)));
    let far =
        ["keep", "oc-watchdog/comment", "backup.example.org/keep"].map(|key| marked("labels", key));
    let result = site.settle();
    for (key, run) in near {
        assert_eq!(result.lines(&run), ["node kept malformed_marker"], "{key}");
        let message = result.group(&run)["resources"][0]["reason"]["message"].to_string();
        assert!(message.contains(key), "{message}");
        run.assert_intact();
    }
    far.iter().for_each(Run::assert_gone);
}

#[test]
fn a_near_miss_holds_on_every_kind_that_can_carry_a_marker() {
    let site = Site::shared();
    site.log_in(&site.cluster.url, User::SecretReader);
    let run = || site.run().finished();
    let runs = [
        ("namespace", run().namespace()),
        ("kubeconfig", run().namespace().target()),
        ("target", run().namespace().target()),
        ("source", run().namespace().source()),
        ("claim", run().namespace().volume().claim()),
        ("volume", run().volume()),
    ];
    let label = json!({ "labels": { "oc-watchdog/kep": "true" } });
    let mut runs = Vec::from(runs.map(|(kind, run)| run.metadata(kind, label.clone())));
    let bucket = run().bucket();
    site.storage().server.mc(&["tag", "set", &format!("s/{}", bucket.id), "oc_watchdog/keep=true"]);
    runs.push(bucket);
    let binding = run().namespace().source().metadata("binding", label);

    let result = site.json("scan --apply").exits(0);
    for run in &runs {
        run.assert_intact();
        let lines = result.lines(run);
        assert!(lines.iter().any(|line| line.ends_with("kept malformed_marker")), "{lines:?}");
    }
    assert!(result.lines(&binding).contains(&"binding kept malformed_marker".to_owned()));
}

#[test]
fn a_marked_claim_that_appears_after_the_plan_still_holds() {
    let site = Site::shared();
    let run = site.run().finished().namespace();
    let (proxy, racer) = (site.proxy_cluster(), run.clone());
    before_the_retry(&proxy, move || {
        let claims = format!("{}/persistentvolumeclaims", racer.path("namespace"));
        racer.with("claim", &claims, json!({
            "metadata": { "name": "late", "labels": { "oc-watchdog/keep": "true" } },
            "spec": { "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } },
        }));
    });
    assert_eq!(site.json("scan --apply").exits(0).lines(&run)[0], "namespace kept keep_marker");
    run.assert_intact();
}

#[test]
fn a_marker_set_while_a_slow_mongodb_is_read_is_honoured_and_the_rest_still_goes() {
    let site = site_with_own_mongo();
    let marked = site.run().finished().namespace().volume().claim();
    let due = site.run().finished().namespace();
    let _ = site.mongo.fail(doc! {
        "failCommands": ["find", "aggregate"], "namespace": format!("{}.booking", site.database.name()),
        "blockConnection": true, "blockTimeMS": 4000,
    });
    let scan = Watchdog::start(site.command("scan --apply --only infra"));
    scan.process.until("the deletes are journalled", || !marked.journal().is_empty());
    // By now the prompt servers could have answered, and MongoDB has seconds to go.
    std::thread::sleep(Duration::from_millis(500));
    let marked = marked.keep("claim", "true");
    scan.finish().exits(0);
    marked.assert_intact();
    assert!(!due.is_intact());
}

#[test]
fn a_volume_that_its_provisioner_has_yet_to_erase_is_left_to_it_and_then_stuck() {
    let site = Site::shared();
    let on_nfs = |annotations: Value| {
        let run = site.run().finished();
        let volume = json!({
            "metadata": { "name": format!("scratch-{}", run.id), "annotations": annotations },
            "spec": {
                "capacity": { "storage": "1Gi" }, "accessModes": ["ReadWriteOnce"],
                "nfs": { "server": "nfs.example.org", "path": "/scratch" },
                "persistentVolumeReclaimPolicy": "Delete", "claimRef": { "namespace": run.id, "name": "data" },
            },
        });
        run.with("volume", "/api/v1/persistentvolumes", volume)
    };
    let on_csi = site.run().finished();
    let provisioned = [
        on_csi.clone().volume_named(&format!("scratch-{}", on_csi.id), "Delete"),
        on_nfs(json!({ "pv.kubernetes.io/provisioned-by": "nfs.example.org/scratch" })),
    ];
    let by_hand = on_nfs(json!({}));
    let lines = || {
        let result = site.json("scan --apply").exits(0);
        provisioned.each_ref().map(|run| result.lines(run).concat())
    };
    assert_eq!(lines(), ["volume pending left_to_provisioner"; 2]);
    assert!(!by_hand.is_intact());

    site.set("kubernetes.stuck_after", "0s");
    assert_eq!(lines(), ["volume pending stuck"; 2]);
    provisioned.iter().for_each(Run::assert_intact);
}

#[test]
fn a_marker_on_a_pod_holds_its_namespace_also_when_it_comes_at_the_last_moment() {
    let site = site_for_crowds();
    let failed = || site.run().finished().namespace().pod("Failed");
    let (marked, late) = (failed().keep("pod", "true").bucket(), failed());
    let (proxy, racer) = (site.proxy_cluster(), late.clone());
    before_the_retry(&proxy, move || drop(racer.keep("pod", "true")));
    let result = site.json("scan --apply").exits(0);
    assert_eq!(
        result.lines(&marked),
        ["namespace kept keep_marker", "pod kept keep_marker", "bucket gone"]
    );
    assert_eq!(result.lines(&late), ["namespace kept keep_marker"]);
    late.assert_intact();

    let lapsed = marked.keep("pod", "2020-01-01");
    assert_eq!(site.json("scan --apply").exits(0).lines(&lapsed)[0], "namespace pending");
}

#[test]
fn a_record_that_names_its_group_in_any_other_way_holds_it_and_is_reported() {
    use mongodb::bson::spec::BinarySubtype::{Generic, Uuid, UuidOld};
    use mongodb::bson::{Binary, Bson};
    fn binary(subtype: mongodb::bson::spec::BinarySubtype, bytes: &[u8]) -> Bson {
        Binary { subtype, bytes: bytes.to_vec() }.into()
    }
    let spellings: [fn(&str) -> Bson; 11] = [
        |id| id.to_uppercase().into(),
        |id| format!(" {id} ").into(),
        |id| format!("{id}\n").into(),
        |id| format!("{{{id}}}").into(),
        |id| format!("urn:uuid:{id}").into(),
        |id| id.replace('-', "").into(),
        |id| binary(Uuid, id.parse::<uuid::Uuid>().unwrap().as_bytes()),
        |id| binary(UuidOld, &id.parse::<uuid::Uuid>().unwrap().to_bytes_le()),
        |id| binary(Generic, id.as_bytes()),
        |id| vec![new_id(), id.to_uppercase()].into(),
        |id| doc! { "id": id }.into(),
    ];
    let site = site_for_crowds();
    let misspell = |run: &Run, collection, spelling: fn(&str) -> Bson| {
        let mut record = run.booking_document(Scheduled, -10);
        record.insert("executions_id", spelling(&run.id));
        site.insert(collection, record);
    };
    let collections = ["booking", "workflow_execution"].into_iter().cycle();
    let runs =
        Vec::from_iter(spellings.into_iter().zip(collections).map(|(spelling, collection)| {
            let run = site.run().finished().dead_node();
            misspell(&run, collection, spelling);
            run
        }));
    let result = site.settle().prints("executions_id is not written as the text");
    runs.iter().for_each(|run| {
        assert_eq!(result.lines(run), ["node kept unreadable_record"], "{}", run.id)
    });
    assert_eq!(site.find("booking", doc! { "state": Failure }), []);

    // The daemon's bookings scan searches for them only when it has something to write.
    site.set("schedule.bookings", "* * * * * *");
    site.set("schedule.infra", "0 0 1 1 *");
    let daemon = Watchdog::start(site.command("run"));
    eventually("the first scans are over", || {
        daemon.metric(r#"backlog_groups{reason="unreadable_record"}"#) >= 11.0
    });
    let run = site.run().running().namespace();
    misspell(&run, "workflow_execution", spellings[0]);
    run.turn(Success);
    daemon.process.until("it is reported", || {
        daemon.log().contains(&format!("not written as the text {}", run.id))
    });
    run.assert_intact();
}
