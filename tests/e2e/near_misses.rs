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
