//! MinIO service accounts are revoked only when their own policy names the run's bucket alone.

use crate::prelude::*;

#[test]
fn an_account_that_reaches_anything_else_stays() {
    let site = Site::shared();
    let (run, storage) = (site.run().finished().account(), site.storage());
    let shared = [
        storage.account(&[&run.id, "datasets"]),
        storage.account(&[&run.id, &new_id()]),
        storage.account(&[]),
    ];
    let stranger = site.add_server("main", Minio::shared()).parent;
    site.settle();
    assert_eq!(run.left(), ["account"], "its parent is not swept");

    site.set("minio.main.account_parents", json!([stranger, storage.parent]));
    site.settle();
    run.assert_gone();
    assert!(shared.iter().all(|key| storage.server.accepts(key)));
}

#[test]
fn by_default_the_watchdogs_own_users_accounts_are_swept() {
    let site = Site::shared();
    let storage = Storage { server: Minio::shared(), parent: Minio::shared().user("consoleAdmin") };
    let run = site.run().finished().bucket();
    let account = storage.account(&[&run.id]);
    site.set("minio.main.access_key", &*storage.parent);
    site.set("minio.main.account_parents", Value::Null);
    site.settle();
    assert!(!storage.server.accepts(&account));
}

#[test]
fn a_policy_widened_since_it_was_remembered_saves_its_account() {
    let site = Site::shared();
    let run = site.run().execution(Started).storage_booking(Started).bucket().account();
    let (storage, proxy) = (site.storage(), site.proxy_storage());
    let daemon = site.daemon();
    daemon.until_scanned(3);
    assert_eq!(proxy.count("GET", "info-service-account"), 1, "each policy is decrypted once");

    let wider = storage.policy(&[&run.id, "datasets"]);
    storage.server.mc(&[
        "admin",
        "user",
        "svcacct",
        "edit",
        "s",
        run.path("account"),
        "--policy",
        &wider,
    ]);
    run.turn(Success);
    eventually("the bucket is gone", || run.left() == ["account"]);
    daemon.until_scanned(2);
    assert_eq!(run.left(), ["account"]);
}

#[test]
fn a_denied_revocation_is_failed_and_not_gone() {
    let site = Site::shared();
    let run = site.run().finished().account();
    site.set(
        "minio.main.access_key",
        site.storage().server.user_without("admin:RemoveServiceAccount"),
    );
    let result = site.json("scan --apply").exits(1).complains("admin:RemoveServiceAccount");
    assert_eq!(result.lines(&run), ["account failed failed"]);
    assert_eq!(outcomes(&run), ["failed"]);
    run.assert_intact();
}

#[test]
fn a_damaged_admin_reply_holds_the_servers_storage_and_not_the_cluster() {
    let site = Site::shared();
    let run = site.run().finished().dead_node().bucket().account();
    let proxy = site.proxy_storage();
    for body in [
        vec![],
        vec![0; 40],
        vec![2; 300],
        vec![9; 300],
        br#"{"accounts":null}"#.to_vec(),
        vec![0; 65 << 20],
    ] {
        let reply = Reply::new(200, body);
        proxy.meddle(move |call| call.is("GET", "list-service-accounts").then(|| reply.clone()));
        site.watchdog("scan --apply")
            .exits(1)
            .complains("MinIO main: cannot list service accounts");
        assert_eq!(run.left(), ["bucket", "account"]);
    }
}

#[test]
fn the_daemon_goes_on_tearing_down_namespaces_while_policies_are_being_read() {
    let site = Site::shared();
    let first = site.run().finished().namespace().bucket().account();
    let proxy = site.proxy_storage();
    site.set("limits.call_timeout", "10m");
    proxy.meddle(|call| {
        call.is("GET", "info-service-account")
            .then(|| std::thread::sleep(Duration::from_secs(600)));
        None
    });
    let _daemon = site.daemon();
    eventually("the first namespace is gone", || first.left() == ["bucket", "account"]);
    let second = site.run().finished().namespace();
    eventually("the second is", || second.is_gone());
    assert_eq!(first.left(), ["bucket", "account"]);
}
