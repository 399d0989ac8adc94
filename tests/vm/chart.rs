//! The Helm chart, from a first install to a wrong upgrade and back.

use sandbox::{Minio, Site};
use serde_json::json;

use crate::machine::address_for_guest;
use crate::node::{is_ready, kubectl, log, name, pods, restarts};
use crate::{passed, until};

pub fn check(site: &Site) {
    let (cluster, storage) = (&*site.cluster, site.storage());
    let connections = json!({
        "OC_WATCHDOG_MONGO__URL": address_for_guest(&site.mongo.url),
        "OC_WATCHDOG_MONGO__DATABASE": site.database.name(),
        "OC_WATCHDOG_MINIO__MAIN__ENDPOINT": address_for_guest(&storage.server.url),
        "OC_WATCHDOG_MINIO__MAIN__ACCESS_KEY": storage.server.user("oc-watchdog"),
        "OC_WATCHDOG_MINIO__MAIN__SECRET_KEY": Minio::secret_key(),
        "OC_WATCHDOG_MINIO__MAIN__ACCOUNT_PARENTS": storage.parent,
        "OC_WATCHDOG_RETENTION__NAMESPACE": "0s",
        "OC_WATCHDOG_RETENTION__ACCOUNT": "0s",
        "OC_WATCHDOG_RETENTION__VOLUME": "0s",
        "OC_WATCHDOG_RETENTION__BOOKED": "0s",
        "OC_WATCHDOG_LIMITS__CALL_TIMEOUT": "2m",
        "OC_WATCHDOG_SCHEDULE__INFRA": "*/15 * * * * *",
    });
    let secret = json!({ "metadata": { "name": "site" }, "stringData": connections });
    cluster.create("/api/v1/namespaces/default/secrets", secret);
    let pods = || pods(cluster, "default");
    let upgrade = |value: &str| {
        let upgrade = "upgrade oc-watchdog deploy/chart --reuse-values --set";
        cluster.helm(&format!("{upgrade} {value}")).exits(0);
    };

    let run = site.run().finished().everything();
    cluster
        .helm("install oc-watchdog deploy/chart --set existingSecret=site,image.tag=test")
        .exits(0);
    until("chart: a first install is ready, as a dry run", || {
        pods().iter().any(|pod| is_ready(pod) && log(cluster, pod).contains("would delete"))
    });
    kubectl(cluster, "exec deploy/oc-watchdog -- /oc-watchdog doctor");
    assert!(kubectl(cluster, "exec deploy/oc-watchdog -- /oc-watchdog scan").contains(&run.id));
    run.assert_intact();
    passed("chart: doctor and scan run in the pod");

    upgrade("dryRun=false");
    until("chart: live, it tears down all but the bucket", || run.left() == ["bucket"]);
    until("chart: the dry pod is gone", || pods().len() == 1);

    upgrade("settings.retention.bucket=soon");
    let refuses = |pod: &_| log(cluster, pod).contains("retention.bucket: ");
    until("chart: a new pod idles over a wrong setting", || pods().iter().any(refuses));
    let other = site.run().finished().dead_node();
    until("chart: the old pod works on", || other.is_gone());
    assert!(pods().iter().all(|pod| is_ready(pod) != refuses(pod) && restarts(pod) == 0));

    cluster.helm("rollback oc-watchdog").exits(0);
    until("chart: a rollback removes the idle pod", || pods().len() == 1);
    kubectl(cluster, &format!("delete pod {}", name(&pods()[0])));
    let other = site.run().finished().dead_node();
    until("chart: a deleted pod's successor works", || other.is_gone());
    assert_eq!(run.left(), ["bucket"]);
}
