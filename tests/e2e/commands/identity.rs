//! With another cluster or database than the journal's, nothing is written until `doctor --bind`.

use crate::prelude::*;

const BIND: &str = "oc-watchdog doctor --bind";

/// A site that has been scanned, and so bound, and a run of it that is due.
fn bound_site() -> (Site, Run) {
    let site = site_for_crowds();
    site.settle();
    let run = site.run().finished().dead_node();
    (site, run)
}

#[test]
fn a_database_that_knows_none_of_many_groups_fails_doctor_and_a_release_of_all_unclaimed() {
    let production = site_with_own_cluster();
    let runs = several(10, || production.run().running().namespace());
    let staging = Site::on(Mongo::shared(), production.cluster.clone());
    staging.watchdog("doctor").exits(1).prints("10 runs have resources and none has a record");
    for flags in ["", "--apply", "--apply --now"] {
        staging
            .watchdog(&format!("release --all unclaimed {flags}"))
            .exits(1)
            .complains("the wrong database");
    }
    assert_eq!(count_intact(&runs), 10);
    production.watchdog("doctor").exits(0);
}

#[test]
fn a_copy_of_production_under_another_name_writes_nothing_but_orders_until_it_is_bound() {
    let (production, run) = bound_site();
    let overdue = production.run().booking(Scheduled);
    let staging = site_for_crowds();
    for collection in ["booking", "workflow_execution", "oc_watchdog_journal"] {
        staging.insert_many(collection, production.find(collection, doc! {}));
    }
    let journal = staging.find("oc_watchdog_journal", doc! {});
    for command in ["scan --apply", &format!("release {} --apply", run.id)] {
        staging.watchdog(command).exits(1).complains("another database").complains(BIND);
    }
    staging.watchdog("scan").exits(0).complains(BIND);
    staging.watchdog("doctor").exits(1).prints(production.database.name());
    assert_eq!(staging.find("oc_watchdog_journal", doc! {}), journal);
    assert_eq!(staging.run_named(&overdue.id).booking_states(), [Scheduled]);
    run.assert_intact();

    for order in ["pause --reason which-site", "resume", &format!("keep {} --for 1s", run.id)] {
        staging.watchdog(order).exits(0);
    }
    staging.watchdog(&format!("keep {} --clear", run.id)).exits(1).complains("nothing was cleared");
    staging.watchdog("doctor --bind").exits(0);
    eventually("it writes", || staging.settle().lines(&run) == ["node gone"]);
}

#[test]
fn a_daemon_that_is_reloaded_with_another_database_starts_no_journal_there() {
    let (site, other) = (site_for_crowds(), site_for_crowds());
    let (kept, run) = (site.run().running(), other.run().finished().dead_node());
    site.watchdog(&format!("keep {}", kept.id)).exits(0);
    let daemon = site.daemon();
    daemon.until_scanned(1);
    site.set("mongo.database", other.database.name());
    daemon.process.signal("HUP");
    daemon.until_logged("another database");
    daemon.until_scanned(3);
    assert_eq!(other.find("oc_watchdog_journal", doc! {}), []);
    assert!(
        daemon.get("/status").json()["headline"].as_str().unwrap().contains("another database")
    );
    run.assert_intact();

    site.watchdog("doctor --bind").exits(0);
    eventually("it goes on", || run.is_gone());
}

#[test]
fn a_kubeconfig_that_changes_underneath_stops_every_write_unless_the_context_is_pinned() {
    let (site, peer) = (site_for_crowds(), Cluster::shared());
    let path = site.directory.join("kubeconfig");
    let use_context = |name: &str| {
        let cluster = |name, url: &str| json!({ "name": name, "cluster": { "server": url, "certificate-authority": Pki::shared().ca } });
        let context =
            |name| json!({ "name": name, "context": { "cluster": name, "user": "watchdog" } });
        let config = json!({
            "current-context": name, "contexts": [context("ours"), context("peer")],
            "clusters": [cluster("ours", &site.cluster.url), cluster("peer", &peer.url)],
            "users": [{ "name": "watchdog", "user": { "token": User::Watchdog.token() } }],
        });
        std::fs::write(path.with_extension("new"), config.to_string()).unwrap();
        std::fs::rename(path.with_extension("new"), &path).unwrap();
    };
    use_context("ours");
    site.set("kubernetes.kubeconfig", path.to_str());
    let run = site.run().finished().namespace().pod("Running").bucket();
    let at_the_peer = Site::on(Mongo::shared(), peer.clone()).run_named(&run.id).namespace();
    let daemon = site.daemon();
    daemon.until_scanned(2);

    use_context("peer");
    daemon.until_logged("another cluster");
    daemon.until_scanned(2);
    site.watchdog("scan --apply").exits(1).complains("another cluster");
    assert_eq!(count_intact(&[run.clone(), at_the_peer]), 2);

    site.set("kubernetes.context", "ours");
    assert_eq!(site.json("scan --apply").exits(0).lines(&run)[0], "namespace kept in_use");
    site.set("kubernetes.context", "mistyped");
    site.watchdog("scan").exits(2).complains("no context named mistyped");
}

#[test]
fn switching_kubernetes_off_is_another_site_too_since_pods_and_markers_are_no_longer_seen() {
    let site = site_for_crowds();
    let run = site.run().finished().namespace().pod("Running").bucket();
    site.settle();
    site.set("kubernetes.enabled", false);
    site.watchdog("scan --apply").exits(1).complains("with no cluster");
    run.assert_intact();
}

#[test]
fn a_database_whose_name_is_mistyped_is_not_created() {
    let (site, name) = (site_for_crowds(), format!("DC_{}", &new_id()[..8]));
    site.set("mongo.database", &*name);
    for command in ["scan --apply", "doctor --bind"] {
        site.watchdog(command).exits(1);
    }
    assert!(!wait(site.mongo.client.list_database_names()).unwrap().contains(&name));
}
