//! The unit, installed by its script.

use sandbox::{Cluster, Minio, Site, User};
use serde_json::{Value, json};

use crate::machine::{Machine, for_guest};
use crate::{passed, until};

pub fn check(site: &Site, machine: &Machine) {
    // The URL stays in the settings, so the unit has to start without a mongo-url credential.
    let login = Cluster::kubeconfig(&site.cluster.url, json!({ "token": User::Watchdog.token() }));
    site.set("kubernetes.kubeconfig", "kubeconfig");
    site.set("minio.main.secret_key", Value::Null);
    site.set("minio.main.secret_key_file", "minio-secret-key");
    machine.write("/root/site/watchdog.toml", &for_guest(&site.settings_file()));
    machine.write("/root/site/kubeconfig", &for_guest(&login));
    machine.write("/root/site/minio-secret-key", Minio::secret_key());
    site.set("minio.main.secret_key", Minio::secret_key());
    site.set("minio.main.secret_key_file", Value::Null);

    let install = |flag: &str| {
        machine.run(&format!("BINARY=/mnt/oc-watchdog /mnt/systemd/install.sh {flag} /root/site"))
    };
    let property = |name: &str| {
        machine.run(&format!("systemctl show --value -p {name} oc-watchdog")).trim().to_owned()
    };
    let logged = |priority: &str, text: &str| {
        machine.run(&format!("journalctl -u oc-watchdog -o cat -p {priority}")).contains(text)
    };
    let settings_valid = |value: u8| {
        let metrics = machine.run("curl -sS 127.0.0.1:9788/metrics");
        metrics.contains(&format!("oc_watchdog_settings_valid {value}"))
    };

    let run = site.run().finished().everything();
    install("");
    until("systemd: a first install is a dry run", || logged("info", "would delete"));
    run.assert_intact();
    install("--live");
    until("systemd: live, it tears a run down", || run.is_gone());
    machine.run("CREDENTIALS_DIRECTORY=/etc/oc/watchdog oc-watchdog doctor");
    passed("systemd: doctor runs by hand with the service's settings");

    let process = property("MainPID");
    machine.run(
        "echo 'retention.buckets = 1' >> /etc/oc/watchdog.toml; ! systemctl reload oc-watchdog",
    );
    until("systemd: a reload fails over wrong settings", || settings_valid(0));
    let run = site.run().finished().dead_node();
    until("systemd: the old settings stay in force", || run.is_gone());
    machine.run("cp /root/site/watchdog.toml /etc/oc/; systemctl reload oc-watchdog");
    until("systemd: a reload takes right ones", || settings_valid(1));
    assert_eq!(property("MainPID"), process);

    machine.run(&format!("kill -KILL {process}"));
    let run = site.run().finished().dead_node();
    until("systemd: it is restarted after a kill", || run.is_gone());
    assert_eq!(property("NRestarts"), "1");

    machine.run("rm /etc/oc/watchdog/minio-secret-key; ! systemctl restart oc-watchdog");
    until("systemd: a missing credential is logged as an error", || {
        logged("err", "minio-secret-key must not be empty")
    });
    assert_eq!(["ActiveState", "ExecMainStatus"].map(property), ["failed", "2"]);

    install("");
    machine.run("systemctl stop oc-watchdog");
    assert_eq!(["Result", "ExecMainStatus"].map(property), ["success", "0"]);
    passed("systemd: installing again mends it, and it stops cleanly");
}
