//! What the Debian package installs, with the unit's commands run as systemd would run them.
//! `tests/vm` installs the package itself.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::prelude::*;

fn source(path: &str) -> String {
    fs::read_to_string(format!("{PROJECT}/{path}")).unwrap()
}

struct Host {
    root: PathBuf,
    runtime: PathBuf,
    site: Site,
}

impl Host {
    /// With the package's files, filled in as `docs/systemd.md` says.
    fn new() -> Self {
        let host = Self { root: scratch("host"), runtime: scratch("run"), site: Site::shared() };
        let (site, storage) = (&host.site, host.site.storage());
        let settings = source("systemd/watchdog.toml")
            .replace("DC_myDC", site.database.name())
            .replace("https://minio.example.org", &storage.server.url)
            .replace("\"oc-watchdog\"", &format!("{:?}", storage.server.user("oc-watchdog")))
            .replace("\"oc-datacenter\"", &format!("{:?}", storage.parent));
        let quick = "[http]\nlisten = '127.0.0.1:0'\n[schedule]\ninfra = '* * * * * *'\n\
            bookings = '* * * * * *'\n[retention]\nnamespace = '0s'\nbooked = '0s'\n";
        host.write("/etc/oc/watchdog.toml", &(settings + quick));
        host.write("/etc/default/oc-watchdog", &source("systemd/default"));
        host.write("/etc/oc/watchdog/mongo-url", &site.mongo.url);
        host.write("/etc/oc/watchdog/minio-secret-key", Minio::secret_key());

        let mut script = command(format!("{PROJECT}/deploy/kubeconfig.sh"));
        let kubectl = tools::CURRENT.program("kubectl");
        script.env("PATH", format!("{}:/usr/bin:/bin", kubectl.parent().unwrap().display()));
        let kubeconfig = output_of(script.env("KUBECONFIG", &site.cluster.admin_kubeconfig));
        assert!(!kubeconfig.contains(&User::Admin.token()));
        host.write("/etc/oc/watchdog/kubeconfig", &kubeconfig);
        host
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.join(&path[1..])
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.path(path)).ok()
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    /// The unit's `ExecStart=` or `ExecReload=`, without credentials.
    fn command(&self, key: &str) -> Command {
        let [file] = unit("EnvironmentFile=-").try_into().unwrap();
        let variables =
            unit("Environment=").join("\n") + "\n" + &self.read(&file).unwrap_or_default();
        let flags = variables.lines().rev().find_map(|it| it.strip_prefix("RUN_FLAGS=")).unwrap();
        let [line] = unit(key).try_into().unwrap();
        let line = line.strip_prefix("/usr/bin/oc-watchdog").unwrap().replace("$RUN_FLAGS", flags);
        let mut command = command(Watchdog::binary());
        for word in line.split_whitespace() {
            command.arg(if word.starts_with('/') { self.path(word) } else { word.into() });
        }
        assert_eq!(unit("RuntimeDirectory=").len(), 1);
        command.env("RUNTIME_DIRECTORY", &self.runtime);
        command
    }

    fn service(&self) -> Command {
        let credentials = scratch("credentials");
        for credential in unit("LoadCredential=") {
            let (name, path) = credential.split_once(':').unwrap();
            let fallback = unit(&format!("SetCredential={name}:")).pop();
            let content = self.read(path).or(fallback.map(|text| text.replace(r"\n", "\n")));
            fs::write(credentials.join(name), content.expect("systemd would fail with 243"))
                .unwrap();
        }
        let mut service = self.command("ExecStart=");
        service.env("CREDENTIALS_DIRECTORY", credentials);
        service
    }

    fn reload(&self) -> Outcome {
        Outcome::of(&mut self.command("ExecReload="))
    }
}

/// The rest of each line of the unit that starts so.
fn unit(start: &str) -> Vec<String> {
    let unit = source("systemd/oc-watchdog.service");
    unit.lines().filter_map(|line| Some(line.strip_prefix(start)?.to_owned())).collect()
}

#[test]
fn the_service_is_a_dry_run_until_its_flags_are_emptied() {
    let host = Host::new();
    let run = host.site.run().finished().dead_node();
    let stays_dry = || {
        let daemon = Watchdog::start(host.service());
        daemon.until_logged("would delete");
        daemon.until_scanned(2);
        run.assert_intact();
    };
    stays_dry();
    fs::remove_file(host.path("/etc/default/oc-watchdog")).unwrap();
    stays_dry();

    host.write("/etc/default/oc-watchdog", "RUN_FLAGS=\n");
    Watchdog::start(host.service()).process.until("the node is gone", || run.is_gone());
}

#[test]
fn a_reload_succeeds_exactly_when_the_daemon_accepts_the_settings() {
    let host = Host::new();
    let (file, daemon) = ("/etc/oc/watchdog.toml", Watchdog::start(host.service()));
    let settings = host.read(file).unwrap();
    daemon.until_logged("started");
    // As for ExecReload under systemd 256: only the daemon can still read the credentials.
    fs::remove_dir_all(host.path("/etc/oc/watchdog")).unwrap();

    host.write(file, &format!("{settings}buckets = '7d'"));
    host.reload().exits(2).complains("did you mean retention.bucket?");
    assert_eq!(daemon.metric("settings_valid"), 0.0);
    host.write(file, &format!("{settings}bucket = '9d'"));
    host.reload().exits(0);
    assert_eq!(daemon.metric("settings_valid"), 1.0);
    daemon.until_logged("9d (9 days)");

    daemon.stop().exits(0);
    host.reload().exits(1).complains("cannot reload the daemon");
}

#[test]
fn a_command_that_is_run_by_hand_finds_the_services_credentials() {
    let host = Host::new();
    let run = host.site.run().finished().dead_node();
    let mut scan = command(Watchdog::binary());
    scan.arg("--config").arg(host.path("/etc/oc/watchdog.toml")).arg("scan");
    Outcome::of(&mut scan).exits(0).prints(&run.id);
}

#[test]
fn a_missing_credential_is_refused_and_nothing_is_sent_in_its_place() {
    let host = Host::new();
    let (proxy, file) = (host.site.proxy_storage(), "/etc/oc/watchdog.toml");
    host.write(
        file,
        &host.read(file).unwrap().replace(&host.site.storage().server.url, &proxy.url),
    );
    for (name, key) in [
        ("kubeconfig", "kubernetes.kubeconfig"),
        ("minio-secret-key", "minio.main.secret_key_file"),
    ] {
        fs::remove_file(host.path("/etc/oc/watchdog").join(name)).unwrap();
        Outcome::of(&mut host.service()).exits(2).complains(&format!("error: {key}: "));
    }
    assert_eq!(proxy.count("GET", ""), 0);
}

#[test]
fn each_command_has_a_man_page_with_its_flags() {
    let pages = scratch("man");
    Outcome::of(command(Watchdog::binary()).arg("man").arg(&pages)).exits(0);
    let page = |name: &str| fs::read_to_string(pages.join(name)).unwrap().replace('\\', "");
    assert!(page("oc-watchdog.1").contains("oc-watchdog-scan(1)"));
    assert!(page("oc-watchdog-scan.1").contains("--backdate"));
    assert!(!pages.join("oc-watchdog-reload.1").exists());
}

#[test]
fn the_installation_pages_name_the_files_of_this_version() {
    let version = regex::Regex::new(r"(?:oc-watchdog[-_:]|newTag: )(\d+\.\d+\.\d+)").unwrap();
    for page in ["install", "helm", "systemd", "sidecar"] {
        let text = source(&format!("docs/{page}.md"));
        let mut named = Vec::from_iter(version.captures_iter(&text).map(|it| it[1].to_owned()));
        named.dedup();
        assert_eq!(named, [env!("CARGO_PKG_VERSION")], "{page}");
    }
}
