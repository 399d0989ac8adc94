//! The two ways in which a bucket is destroyed, and what protects one.

use crate::prelude::*;

const AWKWARD_KEYS: [&str; 7] = [
    "bell\u{7}",
    "line\r\nbreak",
    "<a>&amp;\"'",
    " plus+and%20space ",
    "résumé/日本語",
    "not\u{ffff}xml",
    "folder/",
];

fn versioned(site: &Site) -> Run {
    let run = site.run().finished().bucket();
    let server = &site.storage().server;
    server.mc(&["version", "enable", &format!("s/{}", run.id)]);
    let run = run.object_named("twice").object_named("twice").object_named("deleted");
    wait(server.s3.delete_object().bucket(&run.id).key("deleted").send()).unwrap();
    AWKWARD_KEYS.into_iter().fold(run, Run::object_named)
}

#[test]
fn a_forced_delete_takes_versions_and_unfinished_uploads() {
    let site = Site::shared();
    let (run, s3) = (versioned(&site), &site.storage().server.s3);
    let uploads = ["big file+1", "bell\u{7}"].map(|key| {
        (key, wait(s3.create_multipart_upload().bucket(&run.id).key(key).send()).unwrap().upload_id)
    });
    let proxy = site.proxy_storage();
    site.settle();
    run.assert_gone();
    assert_eq!(proxy.count("POST", "delete"), 0);

    let run = run.bucket();
    for (key, id) in uploads {
        let parts = wait(s3.list_parts().bucket(&run.id).key(key).set_upload_id(id).send());
        // The old server lists uploads only for a key that the caller already knows.
        let can_be_found = tools::servers() == tools::CURRENT;
        assert_eq!(format!("{parts:?}").contains("NoSuchUpload"), can_be_found, "{parts:?}");
    }
}

#[test]
fn without_the_forced_delete_a_bucket_is_emptied_in_batches_whatever_its_keys() {
    let site = Site::shared();
    let (run, server) = (versioned(&site), &site.storage().server);
    in_parallel(&Vec::from_iter(0..1100), |number| {
        server.put(&run.id, &format!("part {number}+é"))
    });
    site.set("minio.main.access_key", server.user_without("s3:ForceDeleteBucket"));
    let proxy = site.proxy_storage();
    site.settle();
    run.assert_gone();
    assert_eq!(proxy.count("POST", "delete"), 2);
}

#[test]
fn locked_objects_block_their_bucket_but_not_the_revocation() {
    let site = Site::shared();
    let run = site.run().finished();
    let (id, server) = (run.id.clone(), &site.storage().server);
    let run = run.bucket_named(&id, true).account().object_named("retained");
    let hold = |verb: &str| {
        for key in ["held", "held\u{7}"] {
            server.mc(&["legalhold", verb, &format!("s/{id}/{key}")]);
        }
    };
    let run = run.object_named("held").object_named("held\u{7}");
    hold("set");
    server.mc(&["retention", "set", "governance", "1d", &format!("s/{id}/retained")]);

    let result = site.settle().prints("under legal hold or retention: 3");
    assert_eq!(result.lines(&run), ["account gone", "bucket blocked objects_locked"]);
    assert_eq!(run.left(), ["bucket"]);
    site.watchdog(&format!("explain {id}")).exits(0).prints("in its bucket are already deleted");

    let daemon = site.daemon();
    daemon.until_logged("delete blocked");
    daemon.until_scanned(3);
    assert_eq!(daemon.metric(r#"actions_total{kind="bucket",outcome="blocked"}"#), 1.0);
    assert_eq!(daemon.metric(r#"backlog_groups{reason="backing_off"}"#), 1.0);
    daemon.stop();

    hold("clear");
    server.mc(&["retention", "clear", &format!("s/{id}/retained")]);
    site.settle();
    run.assert_gone();
}

#[test]
fn a_replicated_bucket_is_blocked_and_not_emptied() {
    let site = Site::shared();
    let run = site.run().finished().bucket();
    let (server, replica) = (&site.storage().server, Minio::start());
    let bucket = format!("s/{}", run.id);
    server.mc(&["version", "enable", &bucket]);
    replica.mc(&["mb", "--with-versioning", "s/replica"]);
    server.mc(&[
        "replicate",
        "add",
        &bucket,
        "--remote-bucket",
        &format!("{}/replica", replica.url_as_root()),
    ]);
    let (run, proxy) = (run.object_named("result"), site.proxy_storage());
    assert_eq!(site.settle().lines(&run), ["bucket blocked replicated"]);
    assert_eq!(proxy.writes().len(), 0);
}

#[test]
fn each_server_is_swept_and_one_that_fails_holds_only_its_own() {
    let site = Site::shared();
    let run = site.run().finished().bucket();
    let vault = site.add_server("vault", Minio::with_tls());
    vault.server.mc(&["mb", &format!("s/{}", run.id)]);
    let account = vault.account(&[&run.id]);

    site.set("minio.vault.ca_file", Pki::generate().ca.to_str());
    site.watchdog("scan --apply")
        .exits(1)
        .complains("MinIO vault: cannot list buckets")
        .complains("certificate");
    run.assert_gone();
    assert!(vault.server.has_bucket(&run.id));

    site.set("minio.vault.ca_file", Pki::shared().ca.to_str());
    site.settle();
    assert!(!vault.server.has_bucket(&run.id) && !vault.server.accepts(&account));
}

#[test]
fn naming_patterns_decide_what_is_the_groups() {
    let site = Site::shared();
    site.name_buckets("run-(?<id>[0-9a-f-]{36})-(in|out)");
    site.set("naming.volume", "pv-(?<id>[0-9a-f-]{36})-.*");
    let run = site.run().finished();
    let id = run.id.clone();
    let named = (run.clone().bucket_named(&format!("run-{id}-in"), false))
        .bucket_named(&format!("run-{id}-out"), false)
        .volume_named(&format!("pv-{id}-1"), "Retain");
    let others = run.bucket().volume();
    site.settle();
    named.assert_gone();
    others.assert_intact();
}

#[test]
fn a_bucket_that_may_not_be_deleted_is_not_emptied() {
    let site = Site::shared();
    let (filled, uploading) = (versioned(&site), site.run().finished().bucket());
    let (empty, other) = (site.run().finished().bucket(), versioned(&site));
    let server = &site.storage().server;
    let upload =
        wait(server.s3.create_multipart_upload().bucket(&uploading.id).key("big").send()).unwrap();

    let mut policy = site.watchdog("doctor --minio-policy").exits(0).json();
    let buckets = [&filled, &uploading, &empty].map(|run| format!("arn:aws:s3:::{}", run.id));
    let deny = json!({ "Effect": "Deny", "Action": ["s3:DeleteBucket"], "Resource": buckets });
    policy["Statement"].as_array_mut().unwrap().push(deny);
    site.set("minio.main.access_key", server.user_with(&policy));
    let contents = || server.mc(&["ls", "--versions", "--recursive", &format!("s/{}", filled.id)]);
    let before = contents();

    let result = site.settle();
    assert_eq!(
        [&filled, &uploading, &empty].map(|run| result.lines(run).concat()),
        ["bucket blocked delete_denied"; 3]
    );
    assert_eq!(contents(), before);
    assert!(!filled.journal()[0].contains_key("emptying_began"));
    wait(
        server
            .s3
            .list_parts()
            .bucket(&uploading.id)
            .key("big")
            .set_upload_id(upload.upload_id)
            .send(),
    )
    .unwrap();
    other.assert_gone();
}
