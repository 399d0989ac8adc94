//! What lives on another server goes too, or is said to be left.

use std::sync::Arc;

use crate::prelude::*;

#[test]
fn objects_on_a_remote_tier_go_whether_or_not_the_user_may_ask_about_tiers() {
    let (site, cold) = (Site::shared().with_storage(Minio::start()), Minio::start());
    let hot = &site.storage().server;
    cold.mc(&["mb", "s/cold"]);
    let login = ["--access-key", &cold.user("readwrite"), "--secret-key", Minio::secret_key()];
    let tier =
        ["ilm", "tier", "add", "minio", "s", "COLD", "--bucket=cold", "--endpoint", &cold.url];
    hot.mc(&[&tier[..], &login].concat());
    let remote_objects = || cold.mc(&["ls", "--recursive", "s/cold"]).lines().count();

    for (user, is_versioned) in
        [(hot.user("oc-watchdog"), false), (hot.user_without("admin:ListTier"), true)]
    {
        let run = site.run().finished().bucket().object_named("local");
        let bucket = format!("s/{}", run.id);
        if is_versioned {
            hot.mc(&["version", "enable", &bucket]);
        }
        hot.mc(&[
            "ilm",
            "rule",
            "add",
            &bucket,
            "--prefix=old/",
            "--transition-days=0",
            "--transition-tier=COLD",
        ]);
        let run = run.object_named("old/a").object_named("old/b");
        eventually("both have moved", || {
            hot.mc(&["ls", "--recursive", &bucket]).matches("COLD").count() == 2
        });
        assert_eq!(remote_objects(), 2);

        site.set("minio.main.access_key", user);
        site.settle();
        run.assert_gone();
        eventually("the tier is empty", || remote_objects() == 0);
    }
}

#[test]
fn site_replication_keeps_a_bucket_and_gives_a_remedy_that_works() {
    let (here, there) = (Minio::start(), Minio::start());
    let mut join = here.mc_command();
    join.env("MC_HOST_other", there.url_as_root()).args([
        "admin",
        "replicate",
        "add",
        "s",
        "other",
    ]);
    // Only one of the sites may have a policy of its own.
    there.mc(&["admin", "policy", "remove", "s", "oc-watchdog"]);
    output_of(&mut join);
    let site = Site::shared().with_storage(Arc::clone(&here));
    let run = site.run().finished().bucket().object_named("model.bin");
    eventually("it is replicated", || there.mc(&["ls", "--recursive", "s"]).contains("model.bin"));

    assert_eq!(site.settle().lines(&run), ["bucket blocked site_replicated"]);
    site.watchdog("doctor").exits(0).prints("site replication is on");
    let explanation = site.watchdog(&format!("explain {}", run.id)).exits(0).stdout;
    let remedy = explanation.split('`').find(|text| text.starts_with("mc ")).unwrap();
    for step in remedy.replace("ALIAS", "s").split(" && ") {
        let arguments: Vec<_> = step.split(' ').skip(1).collect();
        // The bucket counts as empty only once the other site has followed.
        eventually(step, || here.mc_command().args(&arguments).output().unwrap().status.success());
    }
    run.assert_gone();
    eventually("the replica is gone", || !there.has_bucket(&run.id));
}

#[test]
fn a_search_for_tiered_objects_that_is_late_deletes_what_it_lists_so_that_the_next_has_less() {
    let site = Site::shared();
    site.set("minio.main.access_key", site.storage().server.user_without("admin:ListTier"));
    let proxy = site.proxy_storage();
    let prompt = site.run().finished().bucket().object_named("local");
    site.settle();
    assert_eq!((prompt.is_gone(), proxy.count("POST", "delete")), (true, 0));

    site.set("limits.scan_timeout", "30s");
    site.set("limits.call_timeout", "20s");
    let late = site.run().finished().bucket().object_named("local");
    proxy.before("GET", "versions", || std::thread::sleep(Duration::from_secs(15)));
    site.settle();
    assert_eq!((late.is_gone(), proxy.count("POST", "delete")), (true, 1));
}
