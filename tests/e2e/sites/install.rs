//! `systemd/install.sh`, into a directory, and the unit's command with the credentials that it asks for.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::prelude::*;

const UNIT: &str = "etc/systemd/system/oc-watchdog.service";

struct Host {
    root: PathBuf,
    site: Site,
}

impl Host {
    /// The site's directory has its settings and a kubeconfig, and no other credential.
    fn new() -> Self {
        let site = Site::shared();
        let login = json!({ "token": User::Watchdog.token() });
        let kubeconfig = Cluster::kubeconfig(&site.cluster.url, login);
        fs::copy(kubeconfig, site.directory.join("kubeconfig")).unwrap();
        site.set("kubernetes.kubeconfig", "kubeconfig");
        site.scan_every_second();
        Self { root: scratch("host"), site }
    }

    fn install(&self, flags: &[&str]) -> Outcome {
        let mut script = command(format!("{PROJECT}/systemd/install.sh"));
        script.env("DESTDIR", &self.root).env("BINARY", Watchdog::binary());
        Outcome::of(script.args(flags).arg(&self.site.directory))
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.root.join(path.trim_start_matches('/'))).ok()
    }

    /// What systemd would start.
    fn service(&self) -> Command {
        let drop_in = self.read(&format!("{UNIT}.d/dry-run.conf")).unwrap_or_default();
        let unit = self.read(UNIT).unwrap() + &drop_in;
        let values =
            |key: &'static str| unit.lines().filter_map(move |line| line.strip_prefix(key));

        let credentials = scratch("credentials");
        for (name, path) in values("LoadCredential=").filter_map(|value| value.split_once(':')) {
            let fallback = values("SetCredential=").find_map(|value| {
                Some(value.strip_prefix(name)?.strip_prefix(':')?.replace(r"\n", "\n"))
            });
            let content = self.read(path).or(fallback).expect("systemd would fail with 243");
            fs::write(credentials.join(name), content).unwrap();
        }
        let line = values("ExecStart=").next_back().unwrap();
        let mut words = line.split(' ').map(|word| match word.strip_prefix('/') {
            Some(path) => self.root.join(path),
            None => word.into(),
        });
        let mut service = command(words.next().unwrap());
        service.args(words).env("CREDENTIALS_DIRECTORY", credentials);
        service
    }
}

#[test]
fn a_first_install_is_a_dry_run_and_an_upgrade_keeps_the_mode() {
    let host = Host::new();
    let run = host.site.run().finished().dead_node();
    for _ in 0..2 {
        host.install(&[]).exits(0).prints("dry run").complains("every user can read mongo.url");
        Watchdog::start(host.service()).until_scanned(2);
        run.assert_intact();
    }
    let mode = |path| fs::metadata(host.root.join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["etc/oc/watchdog.toml", "etc/oc/watchdog/kubeconfig"].map(mode), [0o644, 0o600]);

    host.install(&["--live"]).exits(0);
    host.install(&[]).exits(0).prints("and live");
    Watchdog::start(host.service()).process.until("the node is gone", || run.is_gone());
}

#[test]
fn wrong_settings_replace_nothing() {
    let host = Host::new();
    host.install(&[]).exits(0);
    let installed = host.read("etc/oc/watchdog.toml");
    host.site.set("retention.buckets", "7d");
    host.install(&["--live"]).exits(2).complains("did you mean retention.bucket?");
    assert_eq!(host.read("etc/oc/watchdog.toml"), installed);
    assert!(host.service().get_args().any(|argument| argument == "--dry-run"));
}

#[test]
fn a_missing_credential_is_refused_and_nothing_is_sent_in_its_place() {
    let host = Host::new();
    let proxy = host.site.proxy_storage();
    host.site.set("minio.main.secret_key", Value::Null);
    host.site.set("minio.main.secret_key_file", "minio-secret-key");
    let directory = host.site.directory.to_str().unwrap();
    host.install(&[]).exits(2).complains("cannot read minio-secret-key").complains(directory);
    fs::write(host.site.directory.join("minio-secret-key"), Minio::secret_key()).unwrap();
    host.install(&[]).exits(0);
    for (name, key) in [
        ("kubeconfig", "kubernetes.kubeconfig"),
        ("minio-secret-key", "minio.main.secret_key_file"),
    ] {
        fs::remove_file(host.root.join("etc/oc/watchdog").join(name)).unwrap();
        Outcome::of(&mut host.service()).exits(2).complains(&format!("error: {key}: "));
    }
    assert_eq!(proxy.count("GET", ""), 0);
}
