//! A Kubernetes control plane with no nodes: etcd, the API server and the controllers that delete.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::etcd::Etcd;
use super::{go_server, is_tuned_for_tests, recycling};
use crate::network::client::kubeconfig;
use crate::tools::CURRENT;
use crate::{
    Client, PROJECT, Pki, Process, Shared, command, eventually, free_port, output_of, scratch,
};

const CONTROLLERS: &str = "namespace-controller,garbage-collector-controller,\
    persistentvolumeclaim-protection-controller,persistentvolume-protection-controller,\
    persistentvolume-binder-controller,serviceaccount-token-controller";

#[derive(Clone, Copy)]
pub struct ClusterOptions {
    /// Without them, a deleted namespace stays Terminating.
    pub controllers: bool,
    pub admiralty: bool,
}

impl Default for ClusterOptions {
    fn default() -> Self {
        Self { controllers: true, admiralty: true }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum User {
    Admin,
    /// Has the role in `deploy/rbac.yaml`.
    Watchdog,
    /// Has the role in `deploy/rbac-unstick.yaml` as well.
    Unsticker,
    /// Has the role in `deploy/rbac-secret-markers.yaml` as well.
    SecretReader,
    Nobody,
}

impl User {
    pub fn token(self) -> String {
        static SECRET: LazyLock<String> = LazyLock::new(crate::new_id);
        format!("{self:?}-{}", *SECRET)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Admin => "admin",
            Self::Watchdog => "system:serviceaccount:default:oc-watchdog",
            Self::Unsticker => "unsticker",
            Self::SecretReader => "secret-reader",
            Self::Nobody => "nobody",
        }
    }
}

pub struct Cluster {
    pub port: u16,
    pub url: String,
    pub admin: Client,
    pub admin_kubeconfig: PathBuf,
    pub api_server: Process,
    pub(super) controllers: Option<Process>,
    pub etcd: Etcd,
}

impl Cluster {
    /// A run without records is never touched, so sites with a database each can share this.
    pub fn shared() -> Arc<Self> {
        static SHARED: Shared<Cluster> =
            Shared::new(15, || Cluster::start(ClusterOptions::default()));
        SHARED.get()
    }

    pub fn without_controllers() -> Arc<Self> {
        Self::start(ClusterOptions { controllers: false, admiralty: true })
    }

    /// A cluster that is as good as new, and that nobody else uses.
    pub fn start(options: ClusterOptions) -> Arc<Self> {
        // So that a pod can be created without waiting for its namespace's default account.
        const FLAGS: [&str; 1] = ["--disable-admission-plugins=ServiceAccount"];
        let add_controllers = |cluster: &mut Self| {
            cluster.controllers = options.controllers.then(|| cluster.controllers(CONTROLLERS));
        };
        if options.admiralty && is_tuned_for_tests() {
            return recycling::take(|| Self::launch(true, &FLAGS), add_controllers);
        }
        let mut cluster = Self::launch(options.admiralty, &FLAGS);
        add_controllers(&mut cluster);
        cluster.into()
    }

    /// One that turns Deployments into pods, for a kubelet on `localhost` to join.
    pub fn for_a_kubelet() -> Arc<Self> {
        let flags = [
            "--kubelet-preferred-address-types=Hostname",
            // No controller would take the taint off again.
            "--disable-admission-plugins=TaintNodesByCondition",
        ];
        let controllers = format!(
            "{CONTROLLERS},serviceaccount-controller,root-ca-certificate-publisher-controller,\
             deployment-controller,replicaset-controller,endpointslice-controller,\
             cronjob-controller,job-controller"
        );
        let mut cluster = Self::launch(true, &flags);
        cluster.controllers = Some(cluster.controllers(&controllers));
        cluster.into()
    }

    fn launch(with_admiralty: bool, server_flags: &[&str]) -> Self {
        let (port, etcd) = (free_port(), Etcd::start());
        let url = format!("https://127.0.0.1:{port}");
        let token = User::Admin.token();
        let cluster = Self {
            admin: Client::new(&url, Some(&token)),
            admin_kubeconfig: Self::kubeconfig(&url, json!({ "token": token })),
            api_server: api_server(port, &etcd.url, server_flags),
            controllers: None,
            etcd,
            port,
            url,
        };
        cluster.until_ready();
        cluster.grant_roles();
        if with_admiralty {
            for kind in ["Target", "Source"] {
                cluster.define("multicluster.admiralty.io/v1alpha1", kind);
            }
        }
        cluster
    }

    /// Writes a kubeconfig, where `user` is the body of its user entry.
    pub fn kubeconfig(url: &str, user: Value) -> PathBuf {
        let path = scratch("kube").join("config");
        fs::write(&path, kubeconfig(url, user).to_string()).unwrap();
        path
    }

    pub(crate) fn has_controllers(&self) -> bool {
        self.controllers.is_some()
    }

    pub fn until_ready(&self) {
        self.api_server
            .until("the API server is ready", || self.admin.get("/readyz").status == 200);
    }

    pub fn kubectl(&self) -> Command {
        let mut kubectl = command(CURRENT.program("kubectl"));
        kubectl.arg("--kubeconfig").arg(&self.admin_kubeconfig);
        kubectl
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: Value) -> Value {
        self.expect("POST", collection, &object)
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) {
        self.expect("PATCH", path, &patch);
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.expect("DELETE", path, &Value::Null);
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        let reply = self.admin.get(path);
        assert!([200, 404].contains(&reply.status), "GET {path}: {}", reply.text());
        (reply.status == 200).then(|| reply.json())
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).unwrap()["items"].take()).unwrap()
    }

    #[track_caller]
    fn expect(&self, method: &str, path: &str, body: &Value) -> Value {
        let reply = self.admin.request(method, path, body);
        assert!(reply.status < 300, "{method} {path}: {}", reply.text());
        reply.json()
    }

    /// Gives the watchdog the right in `deploy/rbac-erase.yaml`.
    pub fn allow_erasing(&self) {
        output_of(self.kubectl().args([
            "create",
            "-f",
            &format!("{PROJECT}/deploy/rbac-erase.yaml"),
        ]));
    }

    fn grant_roles(&self) {
        eventually("the default namespace exists", || {
            self.get("/api/v1/namespaces/default").is_some()
        });
        let manifests =
            ["rbac.yaml", "rbac-unstick.yaml", "rbac-secret-markers.yaml", "marker-policy.yaml"]
                .map(|name| format!("{PROJECT}/deploy/{name}"));
        output_of(self.kubectl().args(["create", "--validate=false", "-f", &manifests.join(",")]));
        let bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
        let subjects =
            [(User::Unsticker, "unstick"), (User::SecretReader, "secrets")].map(|(user, role)| {
                let subject = json!({ "kind": "User", "name": user.name() });
                self.patch(
                    &format!("{bindings}/oc-watchdog-{role}"),
                    json!({ "subjects": [subject] }),
                );
                subject
            });
        let role = json!({ "kind": "ClusterRole", "name": "oc-watchdog" });
        let metadata = json!({ "name": "users-oc-watchdog" });
        self.create(
            bindings,
            json!({ "metadata": metadata, "roleRef": role, "subjects": subjects }),
        );
    }

    /// Stands in for a CRD, such as one of Admiralty's.
    pub fn define(&self, api: &str, kind: &str) {
        let (group, version) = api.split_once('/').unwrap();
        let plural = format!("{}s", kind.to_lowercase());
        let anything = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
        let version = json!({ "name": version, "served": true, "storage": true, "schema": { "openAPIV3Schema": anything } });
        self.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json!({
            "metadata": { "name": format!("{plural}.{group}") },
            "spec": { "group": group, "scope": "Namespaced", "names": { "kind": kind, "plural": plural }, "versions": [version] },
        }));
        let served = format!("/apis/{api}/{plural}");
        eventually("the CRD is served", || self.admin.get(&served).status == 200);
    }

    fn controllers(&self, names: &str) -> Process {
        let mut manager = go_server(CURRENT.program("kube-controller-manager"));
        manager.arg("--kubeconfig").arg(&self.admin_kubeconfig);
        manager.arg("--flex-volume-plugin-dir").arg(scratch("plugins"));
        manager.arg("--service-account-private-key-file").arg(&Pki::shared().key);
        manager.arg("--root-ca-file").arg(&Pki::shared().ca);
        manager.args(["--leader-elect=false", "--secure-port=0", "--controllers", names]);
        manager.args([
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            "--pvclaimbinder-sync-period=1s",
        ]);
        Process::start(manager)
    }
}

fn api_server(port: u16, etcd: &str, flags: &[&str]) -> Process {
    let (pki, tokens) = (Pki::shared(), scratch("kube").join("tokens.csv"));
    let line = |user: User, group| format!("{},{1},{1},{group}\n", user.token(), user.name());
    let others = [User::Watchdog, User::Unsticker, User::SecretReader, User::Nobody]
        .map(|user| line(user, "users"));
    fs::write(&tokens, line(User::Admin, "system:masters") + &others.concat()).unwrap();

    let mut server = go_server(CURRENT.program("kube-apiserver"));
    server.args(["--etcd-servers", etcd, "--secure-port", &port.to_string()]);
    server.args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1"]);
    server.args(["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"]);
    server.args(["--authorization-mode=RBAC", "--service-account-issuer=sandbox"]);
    server.args(flags);
    for (flag, path) in [
        ("--token-auth-file", &tokens),
        ("--client-ca-file", &pki.ca),
        ("--tls-cert-file", &pki.certificate),
        ("--tls-private-key-file", &pki.key),
        ("--service-account-key-file", &pki.certificate),
        ("--service-account-signing-key-file", &pki.key),
    ] {
        server.arg(flag).arg(path);
    }
    Process::start(server)
}
