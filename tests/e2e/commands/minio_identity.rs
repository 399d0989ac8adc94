//! With another MinIO server under a bound name, nothing is deleted until `doctor --bind`.

use std::sync::{Arc, LazyLock};

use crate::prelude::*;

const BIND: &str = "oc-watchdog doctor --bind";

fn peers_minio() -> Arc<Minio> {
    static SERVER: LazyLock<Arc<Minio>> = LazyLock::new(Minio::start);
    Arc::clone(&SERVER)
}

/// Gives the run a bucket on a server that is another database's first.
fn add_bucket(server: &Minio, run: &Run) {
    wait(server.s3.create_bucket().bucket(&run.id).send()).unwrap();
}

fn bindings(site: &Site, name: &str) -> usize {
    site.find("oc_watchdog_journal", doc! { "_id": format!("site/minio/{name}") }).len()
}

#[test]
fn with_a_peers_minio_under_a_bound_name_nothing_is_deleted_until_it_is_bound() {
    let (site, peer) = (site_for_crowds().with_default_waits(), peers_minio());
    let (run, time) = (site.run().ended(3).dead_node().bucket(), site.shift_time());
    let kept = site.run().running();
    add_bucket(&peer, &run);
    site.settle();
    site.watchdog(&format!("keep {}", kept.id)).exits(0);

    site.add_server("main", Arc::clone(&peer));
    time.set(7 * DAY + 10);
    let overdue = site.run().booking(Scheduled);
    site.watchdog("scan").exits(0).complains(BIND);
    for command in ["scan --apply", &format!("release {} --now --apply", run.id)] {
        site.watchdog(command).exits(1).complains(BIND);
    }
    site.watchdog(&format!("keep {} --clear", kept.id)).exits(1).complains("nothing was cleared");
    site.json("doctor")
        .exits(1)
        .finds("minio.main.identity", "failure", "")
        .prints("doctor --bind");
    assert_eq!(overdue.booking_states(), [Failure]);
    assert_eq!(site.find("oc_watchdog_journal", doc! { "order.kind": "release" }), []);
    assert!(peer.has_bucket(&run.id));
    run.assert_intact();

    site.json("doctor --bind").exits(0).finds("minio.main.identity", "ok", "");
    let result = site.settle();
    assert!(peer.has_bucket(&run.id), "no deadline was ever shown for this bucket");
    assert_eq!(due_in(&result, &run, "bucket"), Some(8 * 24));
    time.set(8 * DAY + 20);
    site.settle();
    assert!(!peer.has_bucket(&run.id));
    assert_eq!(run.left(), ["bucket"]);
}

#[test]
fn a_server_under_a_new_name_is_bound_by_the_first_applying_scan_whatever_its_address() {
    let site = site_for_crowds().with_default_waits();
    let (run, server) = (site.run().ended(3).dead_node(), peers_minio());
    site.settle();
    site.add_server("archive", Arc::clone(&server));
    add_bucket(&server, &run);
    site.watchdog("scan").exits(0);
    site.watchdog("doctor").exits(0);
    assert_eq!(bindings(&site, "archive"), 0);
    site.settle();
    assert_eq!(bindings(&site, "archive"), 1);

    site.shift_time().set(7 * DAY + 10);
    site.add_server("archive", Minio::shared());
    site.watchdog("scan --apply").exits(1).complains("archive").complains(BIND);
    run.assert_intact();

    let new_address = Proxy::to(&server.url);
    site.add_server("archive", Arc::clone(&server));
    site.set("minio.archive.endpoint", &*new_address.url);
    site.settle();
    assert!(!server.has_bucket(&run.id));
    run.assert_gone();
}

#[test]
fn a_login_that_may_not_ask_which_server_it_is_still_deletes_and_doctor_says_so() {
    let site = site_for_crowds().with_default_waits();
    let (run, time) = (site.run().ended(3).bucket(), site.shift_time());
    site.settle();
    assert_eq!(bindings(&site, "main"), 1);
    site.set("minio.main.access_key", site.storage().server.user_without("admin:ServerInfo"));
    site.json("doctor").exits(0).finds("minio.main.identity", "warning", "admin:ServerInfo");
    time.set(7 * DAY + 10);
    site.settle();
    run.assert_gone();
}

#[test]
fn no_bucket_is_deleted_while_the_server_fails_to_say_which_it_is() {
    let site = site_for_crowds().with_default_waits();
    let (run, time, proxy) =
        (site.run().ended(3).bucket(), site.shift_time(), site.proxy_storage());
    site.settle();
    proxy.meddle(|call| {
        (call.path.split('?').next() == Some("/minio/admin/v3/info")).then(|| Reply::new(500, ""))
    });
    time.set(7 * DAY + 10);
    site.watchdog("scan --apply").exits(1);
    run.assert_intact();
}
