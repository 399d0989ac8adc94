//! `docs/helm.md` with the packaged chart, and a wrong upgrade.

use sandbox::Minio;

use crate::machine::address_for_guest;
use crate::node::{is_ready, log, pods, restarts};
use crate::operator::{NEXT, Operator, Page, VERSION};
use crate::until;

const WITHOUT_DELAYS: &str = "\
OC_WATCHDOG_RETENTION__NAMESPACE=0s
OC_WATCHDOG_RETENTION__ACCOUNT=0s
OC_WATCHDOG_RETENTION__VOLUME=0s
OC_WATCHDOG_RETENTION__BUCKET=0s
OC_WATCHDOG_RETENTION__BOOKED=0s
OC_WATCHDOG_LIMITS__CALL_TIMEOUT=2m
OC_WATCHDOG_SCHEDULE__INFRA=*/30 * * * * *
";

pub fn check(operator: &Operator) {
    let (page, site) = (Page::read("helm"), &operator.site);
    let (cluster, storage) = (&*site.cluster, site.storage());
    let connections = (page.code("Install", "ini"))
        .replace("mongodb://oc-watchdog:PASSWORD@mongo.opencloud:27017", &site.mongo.url)
        .replace("DC_yourDC", site.database.name())
        .replace("https://minio.example.org", &storage.server.url)
        .replace("=oc-watchdog", &format!("={}", storage.server.user("oc-watchdog")))
        .replace("PASSWORD", Minio::secret_key())
        .replace("oc-datacenter", &storage.parent);
    operator.write("watchdog.env", &(address_for_guest(&connections) + WITHOUT_DELAYS));
    let pods = || pods(cluster, "default");
    let follow = |heading: &str| drop(operator.run(&page.commands(heading)));

    operator.go_live(&page, follow, || pods().iter().map(|pod| log(cluster, pod)).collect());
    assert_eq!(
        operator.objects("secrets --field-selector type=kubernetes.io/service-account-token"),
        [""; 0]
    );
    until("helm: the dry pod is gone", || pods().len() == 1);

    operator
        .run(&page.commands("Go live").replace("dryRun=false", "settings.retention.in_use=soon"));
    let refuses = |pod: &_| log(cluster, pod).contains("retention.in_use: ");
    until("helm: a new pod idles over a wrong setting", || pods().iter().any(refuses));
    operator.until_it_deletes("helm: the old pod continues");
    assert!(pods().iter().all(|pod| is_ready(pod) != refuses(pod) && restarts(pod) == 0));
    operator.run("helm rollback oc-watchdog");
    until("helm: a rollback removes the idle pod", || pods().len() == 1);

    operator.copy_next_image(&page);
    operator.run(&format!(
        "tar -xzf oc-watchdog-{VERSION}.tgz
        helm package oc-watchdog --version {NEXT} --app-version {NEXT}"
    ));
    let with_next = |heading: &str| page.commands(heading).replace(VERSION, NEXT);
    operator.run(&with_next("Upgrade"));
    until("helm: an upgrade replaces the pod", || operator.objects("pods").len() == 1);
    let image = format!("registry.example.org/oc-watchdog:{NEXT}");
    assert_eq!(pods()[0]["spec"]["containers"][0]["image"], image);
    operator.until_it_deletes("helm: it is still live");

    operator.run(&with_next("Run from a CronJob").replace("*/15", "*"));
    until("helm: a CronJob replaces the daemon", || {
        let pods = cluster.list("/api/v1/namespaces/default/pods");
        pods.iter().all(|pod| pod["spec"]["restartPolicy"] == "Never")
    });
    let run = site.run().finished().everything();
    until("helm: a job tears a run down, and succeeds", || {
        let has_deleted = |pod: &_| log(cluster, pod).contains(&run.id);
        pods().iter().any(|pod| pod["status"]["phase"] == "Succeeded" && has_deleted(pod))
    });
    run.assert_gone();
    let notes = operator.run("helm get notes oc-watchdog");
    let logs = notes.lines().find(|line| line.contains("kubectl logs")).unwrap();
    // It fails while the next job's container is being created.
    until("helm: the notes' command shows that", || {
        operator.run(&format!("{logs} || true")).contains(&run.id)
    });

    follow("Uninstall");
    operator.until_uninstalled(&page);
}
