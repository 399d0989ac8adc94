//! What lives on another server goes too, or is said to be left.

use std::sync::Arc;

use crate::prelude::*;

const MAY_BE_LEFT: &str = "the delegates of 1 proxy pod, such as proxy, may be left";

fn run_with_proxy_pod(site: &Site) -> Run {
    site.set("retention.in_use", "0s");
    site.run().finished().namespace().target().dead_node().proxy_pod()
}

#[test]
fn with_the_grant_a_proxy_pod_is_seen_to_go_before_its_targets_kubeconfig() {
    let site = Site::shared();
    let (run, live) = (run_with_proxy_pod(&site), run_with_proxy_pod(&site));
    live.turn(Started);
    let proxy = Proxy::to(&site.cluster.url);
    site.log_in(&proxy.url, User::PodDeleter);
    assert!(!site.watchdog("scan").exits(0).mentions(MAY_BE_LEFT));

    // Admiralty's agent, which lets a deleted pod go only while it still has the kubeconfig.
    let (cluster, seen) = (Arc::clone(&site.cluster), run.clone());
    proxy.meddle(move |call| {
        let left = call.is("GET", "/pods?").then(|| seen.left())?;
        if ["pod…", "kubeconfig"].iter().all(|kind| left.contains(&kind.to_string())) {
            cluster.patch(seen.path("pod"), json!({ "metadata": { "finalizers": null } }));
        }
        None
    });
    let result = site.json("scan --apply").exits(0);
    assert!(!result.mentions(MAY_BE_LEFT), "{result}");
    assert_eq!(
        result.lines(&run)[..4],
        ["secret gone", "target gone", "namespace pending", "pod gone"]
    );
    site.settle();
    run.assert_gone();
    assert_eq!(outcomes(&run), ["done"; 5]);
    live.assert_intact();
}

#[test]
fn a_proxy_pod_that_stays_delays_its_target_only_so_long_and_is_reported() {
    let site = Site::shared();
    let run = run_with_proxy_pod(&site);
    site.log_in(&site.cluster.url, User::PodDeleter);
    site.set("limits.call_timeout", "4s");
    let result = site.json("scan --apply").exits(0).complains(MAY_BE_LEFT);
    assert_eq!(
        result.lines(&run)[..4],
        ["secret gone", "target gone", "namespace pending", "pod pending"]
    );
}

#[test]
fn without_the_grant_no_pod_is_deleted_and_what_may_be_left_is_said() {
    let site = Site::shared();
    let (run, proxy) = (run_with_proxy_pod(&site), site.proxy_cluster());
    site.watchdog("doctor").exits(0).prints("apply deploy/rbac-proxy-pods.yaml");
    site.watchdog("scan").exits(0).complains(MAY_BE_LEFT);
    site.watchdog("scan --apply").exits(0).complains(MAY_BE_LEFT).complains("rbac-proxy-pods.yaml");
    let deletes = proxy.calls().into_iter().filter(|call| call.method == "DELETE");
    let paths: Vec<_> = deletes.map(|call| call.path.trim_end_matches('?').to_owned()).collect();
    assert_eq!(paths, ["kubeconfig", "target", "namespace", "node"].map(|kind| run.path(kind)));
}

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
