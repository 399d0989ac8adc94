//! Whatever kubeconfig kubectl can use, the watchdog can; and a server that kubectl distrusts, it does.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::prelude::*;

/// A site that finds its cluster through `KUBECONFIG`, as kubectl does.
struct Setup {
    site: Site,
    variables: Vec<(&'static str, String)>,
}

impl Setup {
    fn new() -> Self {
        let site = Site::shared();
        site.set("kubernetes.kubeconfig", Value::Null);
        Self { site, variables: Vec::new() }
    }

    /// Writes a kubeconfig whose entries are the usual ones with these fields laid over them.
    fn kubeconfig(&self, cluster: Value, user: Value) -> PathBuf {
        let over = |mut usual: Value, fields: Value| {
            usual.as_object_mut().unwrap().extend(fields.as_object().cloned().unwrap());
            usual.as_object_mut().unwrap().retain(|_, value| !value.is_null());
            usual
        };
        let usual =
            json!({ "server": self.site.cluster.url, "certificate-authority": Pki::shared().ca });
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "c",
            "contexts": [{ "name": "c", "context": { "cluster": "c", "user": "c" } }],
            "clusters": [{ "name": "c", "cluster": over(usual, cluster) }],
            "users": [{ "name": "c", "user": over(json!({ "token": User::Watchdog.token() }), user) }],
        });
        self.file("kubeconfig", &kubeconfig.to_string())
    }

    fn cluster(&self, fields: Value) -> PathBuf {
        self.kubeconfig(fields, json!({}))
    }

    fn user(&self, fields: Value) -> PathBuf {
        self.kubeconfig(json!({}), fields)
    }

    /// A kubeconfig that logs in by this script, which is beside it.
    fn helper(&self, script: &str) -> PathBuf {
        let path = self.file("log-in", &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable",
            "command": "./log-in", "args": [User::Watchdog.token()], "provideClusterInfo": true,
            "env": [{ "name": "HERE", "value": self.site.directory }],
        });
        self.user(json!({ "token": null, "exec": exec }))
    }

    fn file(&self, name: &str, text: &str) -> PathBuf {
        let path = self.site.directory.join(name);
        fs::write(&path, text).map(|()| path).unwrap()
    }

    fn run(&self, mut program: std::process::Command, list: impl AsRef<OsStr>) -> Outcome {
        Outcome::of(program.env("KUBECONFIG", list).envs(self.variables.iter().cloned()))
    }

    fn kubectl(&self, list: impl AsRef<OsStr>) -> Outcome {
        let mut kubectl = command(tools::CURRENT.program("kubectl"));
        kubectl.args(["get", "namespace", "default"]).env("HOME", scratch("home"));
        self.run(kubectl, list)
    }

    fn scan(&self, list: impl AsRef<OsStr>) -> Outcome {
        self.run(self.site.command("scan --apply"), list)
    }

    #[track_caller]
    fn cleans_with(&self, list: impl AsRef<OsStr>) {
        let run = self.site.run().finished().dead_node();
        self.scan(list).exits(0);
        run.assert_gone();
    }

    #[track_caller]
    fn both_accept(&self, list: impl AsRef<OsStr>) {
        self.kubectl(&list).exits(0);
        self.cleans_with(list);
    }

    #[track_caller]
    fn both_refuse(&self, list: &Path, status: i32, cause: &str) {
        self.kubectl(list).exits(1);
        self.scan(list).exits(status).complains(cause);
    }
}

fn credential(status: Value) -> String {
    let api = "client.authentication.k8s.io/v1";
    let credential = json!({ "apiVersion": api, "kind": "ExecCredential", "status": status });
    format!("cat <<'END'\n{credential}\nEND")
}

#[test]
fn a_version_1_client_certificate_logs_in_from_a_kubeconfig_or_oc_datacenters_file() {
    let (setup, made) = (Setup::new(), Openssl::version_1(User::Watchdog.name()));
    let user =
        |key| json!({ "token": null, "client-certificate": made.certificate, "client-key": key });
    setup.both_accept(setup.user(user(&made.key)));
    setup.both_refuse(&setup.user(user(&made.certificate)), 2, "the client key is not");

    let site = &setup.site;
    let [ca, certificate, key] = [&Pki::shared().ca, &made.certificate, &made.key]
        .map(|path| BASE64_STANDARD.encode(fs::read(path).unwrap()));
    let connection = json!({
        "KubeHost": "127.0.0.1", "KubePort": site.cluster.port,
        "KubeCA": ca, "KubeCert": certificate, "KubeData": key,
    });
    let (file, run) =
        (setup.file("oc.json", &connection.to_string()), site.run().finished().dead_node());
    site.watchdog(&format!("--datacenter-config {} scan --apply", file.display())).exits(0);
    run.assert_gone();
}

#[test]
fn the_server_is_trusted_by_a_ca_by_itself_or_by_the_system() {
    let (mut setup, pki) = (Setup::new(), Pki::shared());
    let ca = BASE64_STANDARD.encode(fs::read(&pki.ca).unwrap());
    let wrapped = format!("{}\n{}\n", &ca[..76], &ca[76..]);
    for cluster in [
        json!({ "certificate-authority": pki.certificate }),
        json!({ "certificate-authority": "", "certificate-authority-data": wrapped }),
        json!({ "certificate-authority": null, "insecure-skip-tls-verify": true }),
        json!({ "tls-server-name": "localhost" }),
    ] {
        setup.both_accept(setup.cluster(cluster));
    }
    let without_ca = setup.cluster(json!({ "certificate-authority": null }));
    setup.both_refuse(&without_ca, 1, "UnknownIssuer");
    setup.variables.push(("SSL_CERT_FILE", pki.ca.display().to_string()));
    setup.both_accept(without_ca);

    let unrelated =
        setup.cluster(json!({ "certificate-authority": Openssl::self_signed(&[]).certificate }));
    setup.both_refuse(&unrelated, 1, "UnknownIssuer");
    let misnamed = setup.cluster(json!({ "tls-server-name": "other.localhost" }));
    setup.both_refuse(&misnamed, 1, "not valid for name");
    let both = setup.cluster(json!({ "insecure-skip-tls-verify": true }));
    setup.both_refuse(&both, 2, "insecure-skip-tls-verify");
}

#[test]
fn a_self_signed_server_is_trusted_while_its_name_and_dates_are_right() {
    let setup = Setup::new();
    let plain = Proxy::to(&setup.site.cluster.url);
    for (made, refusal) in [
        (Openssl::self_signed(&["subjectAltName=IP:127.0.0.1"]), None),
        (Openssl::self_signed(&["subjectAltName=DNS:other.localhost"]), Some("not valid for name")),
        (Openssl::expired(), Some("expired")),
    ] {
        let front = Tunnel::tls_front(port_of(&plain.url), &made.certificate, &made.key);
        let server = format!("https://127.0.0.1:{}", front.port);
        let kubeconfig =
            setup.cluster(json!({ "server": server, "certificate-authority": made.certificate }));
        match refusal {
            None => setup.both_accept(kubeconfig),
            Some(cause) => setup.both_refuse(&kubeconfig, 1, cause),
        }
    }
}

#[test]
fn a_proxy_url_may_be_http_https_or_socks5_with_a_login() {
    let mut setup = Setup::new();
    // It does not apply to a proxy that the kubeconfig names.
    setup.variables.push(("NO_PROXY", "127.0.0.1".to_owned()));
    let (port, password) = (setup.site.cluster.port, Minio::secret_key());
    let (plain, secure) = (Tunnel::proxy(port), Tunnel::https_proxy(port));
    let (login, basic) =
        (format!("o%40c:{password}@"), BASE64_STANDARD.encode(format!("o@c:{password}")));
    for (scheme, login, proxy, greeting) in [
        ("socks5", "", &plain, format!("SOCKS5 127.0.0.1:{port}")),
        ("socks5", &login, &plain, format!("SOCKS5 o@c:{password} ")),
        ("http", &login, &plain, basic),
        ("https", "", &secure, format!("CONNECT 127.0.0.1:{port}")),
    ] {
        let url = format!("{scheme}://{login}127.0.0.1:{}", proxy.port);
        let kubeconfig = setup.cluster(json!({ "proxy-url": url }));
        setup.kubectl(&kubeconfig).exits(0);
        assert!(proxy.greetings()[0].contains(&greeting));
        setup.cleans_with(&kubeconfig);
        assert!(proxy.greetings()[0].contains(&greeting));
    }

    let dead = format!("127.0.0.1:{}", free_port());
    let kubeconfig = setup.cluster(json!({ "proxy-url": format!("socks5://{login}{dead}") }));
    setup.scan(kubeconfig).exits(1).complains(&format!("through socks5://{dead}"));
    let kubeconfig = setup.cluster(json!({ "proxy-url": format!("ftp://{login}{dead}") }));
    setup.scan(kubeconfig).exits(2).complains("proxy-url is not an http, https or socks5 URL");
}

#[test]
fn https_proxy_applies_to_every_server_but_loopback() {
    let mut setup = Setup::new();
    let proxy = Tunnel::proxy(setup.site.cluster.port);
    setup.variables.push(("https_proxy", format!("127.0.0.1:{}", proxy.port)));
    setup.both_accept(setup.cluster(json!({})));
    assert_eq!(proxy.greetings(), [""; 0]);

    // Only the proxy leads from this name and port to the cluster.
    let server = format!("https://api.localhost:{}", free_port());
    setup.both_accept(setup.cluster(json!({ "server": server, "tls-server-name": "localhost" })));
}

#[test]
fn an_address_may_have_a_path_a_slash_or_no_scheme() {
    let setup = Setup::new();
    let (cluster, pki) = (std::sync::Arc::clone(&setup.site.cluster), Pki::shared());
    setup.both_accept(
        setup.cluster(json!({ "server": format!("https://localhost:{}/", cluster.port) })),
    );
    setup.cleans_with(setup.cluster(json!({ "server": format!("127.0.0.1:{}", cluster.port) })));

    let gateway = Proxy::to(&format!("{}/", cluster.url));
    gateway.meddle(move |call| {
        let path = call.path.strip_prefix("/k8s/clusters/c-1").expect("the prefix is kept");
        let request = http::Request::builder().method(&*call.method).uri(path);
        let request =
            request.header("content-type", "application/json").header("accept", &call.accept);
        Some(cluster.admin.send(request.body(call.body.clone().into_bytes()).unwrap()))
    });
    let front = Tunnel::tls_front(port_of(&gateway.url), &pki.certificate, &pki.key);
    let server = format!("https://127.0.0.1:{}/k8s/clusters/c-1", front.port);
    setup.both_accept(setup.cluster(json!({ "server": server })));
}

#[test]
fn a_list_of_kubeconfigs_is_merged_and_may_name_absent_files() {
    let setup = Setup::new();
    let real = setup.user(json!({ "token": "outranked" }));
    let user = json!({ "name": "c", "user": { "token": User::Watchdog.token() } });
    let first =
        json!({ "apiVersion": "v1", "kind": "Config", "current-context": "", "users": [user] });
    let (first, empty) = (setup.file("first", &first.to_string()), setup.file("empty", ""));
    let absent = setup.site.directory.join("absent");
    setup.both_accept(
        std::env::join_paths([&absent, &PathBuf::new(), &empty, &first, &real]).unwrap(),
    );
    setup.scan(&absent).exits(2).complains("KUBECONFIG: no file in");
}

#[test]
fn a_token_file_may_end_in_a_newline_and_outranks_a_token() {
    let setup = Setup::new();
    setup.file("token", &format!("{}\n", User::Watchdog.token()));
    setup.both_accept(setup.user(json!({ "token": "old", "tokenFile": "token" })));
    setup.both_accept(
        setup.user(json!({ "token": User::Admin.token(), "as": User::Watchdog.name() })),
    );
    setup.both_refuse(&setup.user(json!({ "token": "two\nlines" })), 2, "control character");
}

#[test]
fn a_login_helper_may_give_a_token_or_a_certificate_and_is_asked_again_only_when_it_expires() {
    let setup = Setup::new();
    let made = Openssl::version_1(User::Watchdog.name());
    let [certificate, key] =
        [made.certificate, made.key].map(|path| fs::read_to_string(path).unwrap());
    let (token, log) = (User::Watchdog.token(), setup.site.directory.join("asked"));
    for (status, is_asked_once) in [
        (json!({ "token": token }), true),
        (json!({ "clientCertificateData": certificate, "clientKeyData": key }), true),
        (json!({ "token": token, "expirationTimestamp": "2999-01-01T00:00:00Z" }), true),
        (json!({ "token": token, "expirationTimestamp": "2020-01-01T00:00:00Z" }), false),
    ] {
        let script =
            format!("echo \"$KUBERNETES_EXEC_INFO\" >> \"$HERE/asked\"\n{}", credential(status));
        let kubeconfig = setup.helper(&script);
        setup.kubectl(&kubeconfig).exits(0);
        fs::remove_file(&log).unwrap();
        setup.cleans_with(&kubeconfig);
        let asked = fs::read_to_string(&log).unwrap();
        assert!(asked.contains(&setup.site.cluster.url));
        assert_eq!(asked.lines().count() == 1, is_asked_once);
    }
}

#[test]
fn a_login_helper_that_hangs_or_fails_is_named_and_leaves_no_process() {
    let setup = Setup::new();
    setup.site.set("limits.call_timeout", "2s");
    let hanging = setup.helper("sleep 600 &\necho $! >> \"$HERE/children\"\nwait");
    setup.scan(hanging).exits(1).complains("log-in: it did not end within 2s");
    for child in fs::read_to_string(setup.site.directory.join("children")).unwrap().lines() {
        // A zombie has no command line either.
        let is_gone = || fs::read(format!("/proc/{child}/cmdline")).unwrap_or_default().is_empty();
        eventually("the helper's child is gone", is_gone);
    }

    setup.site.set("limits.call_timeout", Value::Null);
    setup.both_refuse(&setup.helper("exit 3"), 1, "log-in: it ended with exit status: 3");
    // Its argument is the token, which no output may hold.
    setup.scan(setup.helper("echo \"$1\"")).exits(1).complains("it printed no ExecCredential");
}
