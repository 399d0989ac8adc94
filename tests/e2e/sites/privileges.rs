//! The shipped logins can do no more than the manual says, and wider ones still work.

use crate::prelude::*;

fn may_delete(site: &Site, user: &str, bucket: &str, key: &str) -> bool {
    let s3 = site.storage().server.s3_as(user);
    wait(s3.delete_object().bucket(bucket).key(key).send()).is_ok()
}

#[test]
fn the_minio_policy_stops_at_the_groups_buckets_and_doctor_warns_of_one_that_does_not() {
    let site = Site::shared().with_storage(Minio::start());
    let server = &site.storage().server;
    let run = site.run().finished().bucket().object_named("model.bin").account();
    let (backup, key) = (format!("backup-{}", run.id), format!("runs/{}/model.bin", run.id));
    server.mc(&["mb", "s/datasets", &format!("s/{backup}")]);
    let shipped = server.user("oc-watchdog");
    assert!(may_delete(&site, &shipped, &run.id, &key));
    assert!(!may_delete(&site, &shipped, "datasets", &key));
    assert!(!may_delete(&site, &shipped, &backup, &key));
    assert!(!site.watchdog("doctor").exits(0).mentions("other buckets"));

    let mut wide = site.watchdog("doctor --minio-policy").json();
    wide["Statement"][1]["Resource"] =
        json!(["arn:aws:s3:::*????????-????-????-????-????????????*"]);
    let wide = server.user_with(&wide);
    assert!(may_delete(&site, &wide, "datasets", &key));
    site.set("minio.main.access_key", wide);
    site.watchdog("doctor").exits(0).prints("the user may delete in other buckets too");
    site.settle();
    run.assert_gone();
}

#[test]
fn other_bucket_names_need_the_policy_that_doctor_prints() {
    let (site, pattern) = (Site::shared(), "oc-(?<id>[0-9a-f-]{36})-(in|out)");
    site.storage();
    site.set("naming.bucket", pattern);
    site.watchdog("doctor").exits(1).prints("lacks s3:ListBucket").prints("doctor --minio-policy");

    site.name_buckets(pattern);
    let run = site.run().finished();
    let run = run.clone().bucket_named(&format!("oc-{}-out", run.id), false).object_named("a/b");
    assert!(!site.watchdog("doctor").exits(0).mentions("other buckets"));
    site.settle();
    run.assert_gone();
}

#[test]
fn the_role_does_for_a_site_without_admiralty_and_doctor_says_what_a_user_may_do_with_secrets() {
    let cluster = Cluster::start(ClusterOptions { controllers: true, admiralty: false });
    let site = Site::on(Mongo::shared(), cluster);
    for (user, finding) in [
        (User::Admin, "can delete every Secret"),
        (User::SecretReader, "kubeconfig Secrets are obeyed"),
        (User::Watchdog, "none is read"),
    ] {
        site.log_in(&site.cluster.url, user);
        site.json("doctor").exits(0).prints(finding);
    }
    let run = site.run().finished().namespace().minio_settings().volume().claim();
    site.settle();
    run.assert_gone();
}
