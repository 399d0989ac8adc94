//! `keep` is checked, and outlasts the database.

use crate::prelude::*;

const MARKER: &str = "oc-watchdog/keep";

fn tags(site: &Site, run: &Run) -> Vec<String> {
    let tags = wait(site.storage().server.s3.get_bucket_tagging().bucket(&run.id).send());
    let mut tags = Vec::from_iter(
        tags.iter().flat_map(|it| it.tag_set()).map(|tag| format!("{}={}", tag.key(), tag.value())),
    );
    tags.sort();
    tags
}

fn marker(run: &Run, kind: &str) -> Value {
    run.object(kind)["metadata"]["annotations"][MARKER].take()
}

#[test]
fn an_id_that_is_unknown_or_has_nothing_left_is_refused() {
    let site = site_for_crowds();
    let [gone, unclaimed] = [site.run().finished(), site.run()].map(Run::dead_node);
    let (to_come, going) = (site.run().booked_again(), site.run().finished().namespace());
    site.watchdog(&format!("release {} --apply", unclaimed.id)).exits(0);
    site.watchdog("scan --apply").exits(0);

    let last_digit_wrong =
        format!("{}{}", &to_come.id[..35], if to_come.id.ends_with('0') { 1 } else { 0 });
    for flags in ["", "--clear"] {
        site.watchdog(&format!("keep {last_digit_wrong} {flags}")).exits(2).complains("no run");
    }
    for run in [&gone, &unclaimed, &going] {
        site.watchdog(&format!("keep {}", run.id)).exits(1).complains("nothing is left");
    }
    assert_eq!(site.find("oc_watchdog_journal", doc! { "order.kind": "keep" }), []);

    site.watchdog(&format!("keep {} --for 6m", to_come.id.to_uppercase()))
        .exits(0)
        .prints("in 6 minutes");
    let only_an_account = site.run().finished().account();
    site.watchdog(&format!("keep {}", only_an_account.id)).exits(0).prints("account");
}

#[test]
fn it_outlasts_a_restore_with_no_daemon_running_and_keeps_other_tags() {
    let site = site_for_crowds();
    site.settle();
    let run = site.run().finished().namespace().bucket();
    let without_namespace = site.run().finished().volume().bucket();
    site.storage().server.mc(&["tag", "set", &format!("s/{}", run.id), "team=climate"]);
    let backup = site.back_up();
    let until =
        site.json(&format!("keep {} --for 30d", run.id)).exits(0).json()["order"]["until"].take();
    site.watchdog(&format!("keep {}", without_namespace.id))
        .exits(0)
        .prints("now has a keep marker");
    assert_eq!(
        [marker(&run, "namespace"), marker(&without_namespace, "volume")],
        [until, json!("true")]
    );

    site.restore(&backup, "*");
    let result = site.settle();
    assert_eq!(result.lines(&run), ["namespace kept keep_marker", "bucket kept keep_marker"]);
    assert_eq!(due_in(&result, &run, "bucket"), Some(720));
    without_namespace.assert_intact();
    assert_eq!(tags(&site, &run).len(), 3);

    for run in [&run, &without_namespace] {
        site.watchdog(&format!("keep {} --clear", run.id))
            .exits(0)
            .prints("no longer has a keep marker");
    }
    assert_eq!([tags(&site, &run), tags(&site, &without_namespace)].concat(), ["team=climate"]);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(without_namespace.left(), ["volume…"]);
}

#[test]
fn it_never_touches_a_persons_marker() {
    let site = site_for_crowds();
    let run = site
        .run()
        .finished()
        .namespace()
        .keep("namespace", "2099-01-01")
        .bucket()
        .keep("bucket", "true");
    site.watchdog(&format!("keep {}", run.id)).exits(0).complains("a person's marker");
    site.watchdog(&format!("keep {} --clear", run.id)).exits(0);
    assert_eq!(marker(&run, "namespace"), "2099-01-01");
    assert_eq!(tags(&site, &run), [format!("{MARKER}=true")]);
}

#[test]
fn the_order_stands_while_a_server_hangs_and_what_was_not_marked_is_said() {
    let site = site_for_crowds();
    site.set("limits.call_timeout", "10s");
    let (run, proxy) = (site.run().finished().namespace().bucket(), site.proxy_storage());
    let journal = site.clone();
    proxy.meddle(move |_| {
        eventually("the order is given", || {
            !journal.find("oc_watchdog_journal", doc! {}).is_empty()
        });
        Some(Reply::new(500, ""))
    });
    site.watchdog(&format!("keep {}", run.id))
        .exits(0)
        .complains("the keep is in effect")
        .complains("500");
    assert_eq!(marker(&run, "namespace"), "true");
    site.watchdog(&format!("keep {} --clear", run.id))
        .exits(1)
        .complains("a marker may still keep");
}

#[test]
fn the_shipped_login_can_change_nothing_else_of_a_namespace_or_a_volume() {
    let site = site_for_crowds();
    let run = site.run().running().namespace().volume();
    let login = Client::new(&site.cluster.url, Some(&User::Watchdog.token()));
    let patch = |kind, patch: Value| login.request("PATCH", run.path(kind), &patch).status;
    let privileged =
        json!({ "metadata": { "labels": { "pod-security.kubernetes.io/enforce": "privileged" } } });
    assert_eq!(patch("namespace", privileged), 422);
    assert_eq!(patch("namespace", json!({ "metadata": { "annotations": { "other": "x" } } })), 422);
    assert_eq!(
        patch("volume", json!({ "spec": { "persistentVolumeReclaimPolicy": "Delete" } })),
        422
    );
    assert_eq!(patch("volume", json!({ "metadata": { "annotations": { MARKER: "true" } } })), 200);
}

#[test]
fn a_creators_or_a_workflows_whole_name_keeps_what_stands_and_what_is_to_come_and_lists_it() {
    let site = site_for_crowds();
    let team = "Équipe climat";
    let gone = site.run().finished().described("tides", team).dead_node();
    site.settle();
    let tides = site.run().finished().described("tides", team).namespace().bucket();
    let to_come = site.run().booked_again().described("ice", team);
    let other = site.run().finished().described("tides", "Équipe climat 2").dead_node();
    let kept = |arguments: &str, name| {
        let receipt = with_name(&site, &format!("keep -o json {arguments}"), name).exits(0).json();
        let groups = receipt["groups"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["id"].as_str().unwrap().to_owned());
        std::collections::BTreeSet::from_iter(groups)
    };
    with_name(&site, "keep --creator", "equipe").exits(2).complains("whole name");
    assert_eq!(kept("--workflow TIDES --creator", team), [tides.id.clone()].into());
    assert_eq!(
        kept("--for 30d --creator", "equipe climat"),
        [tides.id.clone(), to_come.id.clone()].into()
    );
    assert_eq!((marker(&tides, "namespace"), tags(&site, &tides).len()), (json!("true"), 2));
    site.settle();
    assert!(tides.is_intact() && other.is_gone());
    assert_eq!(site.find("oc_watchdog_journal", doc! { "order.group": &gone.id }), []);
    with_name(&site, "keep --creator", "equipe climat 2").exits(1).complains("nothing is left");

    with_name(&site, "keep --clear --creator", team)
        .exits(0)
        .prints("tides  by Équipe climat")
        .prints("2 runs are no longer kept")
        .prints("Still in effect");
    site.watchdog("scan --apply").exits(0);
    tides.assert_intact();
    site.watchdog(&format!("keep {} --clear", tides.id)).exits(0);
    site.watchdog("scan --apply").exits(0);
    assert_eq!(tides.left(), ["namespace…"]);
}

#[test]
fn of_several_ids_those_that_are_right_are_kept_and_the_others_are_named() {
    let site = site_for_crowds();
    let [one, other] = [(); 2].map(|()| site.run().finished().namespace());
    let wrong = new_id();
    (site.watchdog(&format!("keep {} {wrong} {}", one.id, &other.id[..8])).exits(2))
        .prints("2 runs are kept")
        .complains(&format!("was found for {wrong}"));
    site.watchdog("scan --apply").exits(0);
    assert!(one.is_intact() && other.is_intact());
}
