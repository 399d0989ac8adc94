//! Stands in for a kubelet: runs a Deployment's `oc-watchdog` container with its arguments, variables
//! and volumes, as an unprivileged user, in a root that holds only the image's files.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::{
    Client, Cluster, Outcome, PROJECT, Pki, Watchdog, command, free_port, output_of, scratch,
};

const ACCOUNT_DIRECTORY: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Container {
    pub pod: Value,
    pub spec: Value,
    cluster: Arc<Cluster>,
    namespace: String,
    root: PathBuf,
    /// In place of the container's own port, since there is no pod network.
    address: String,
}

impl Container {
    pub fn of(cluster: &Arc<Cluster>, namespace: &str, deployment: &str) -> Self {
        let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{deployment}");
        let pod = cluster.get(&path).unwrap()["spec"]["template"]["spec"].take();
        let spec = named(&pod["containers"], "oc-watchdog").clone();
        let root = scratch("image");
        let mut lay_out = command(format!("{PROJECT}/deploy/rootfs.sh"));
        output_of(lay_out.arg(Watchdog::binary()).arg(&root));
        fs::write(root.join("etc/hosts"), "127.0.0.1 localhost\n").unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        Self {
            pod,
            spec,
            cluster: Arc::clone(cluster),
            namespace: namespace.to_owned(),
            root,
            address,
        }
    }

    pub fn start(&self) -> Watchdog {
        self.update_volumes();
        if let Some(account) = self.pod["serviceAccountName"].as_str() {
            let request = ["create", "token", account, "--namespace", &self.namespace];
            let token = output_of(self.cluster.kubectl().args(request));
            self.write(ACCOUNT_DIRECTORY, "token", token.trim());
            self.write(ACCOUNT_DIRECTORY, "namespace", &self.namespace);
            self.write(
                ACCOUNT_DIRECTORY,
                "ca.crt",
                &fs::read_to_string(&Pki::shared().ca).unwrap(),
            );
        }
        Watchdog::start(self.command(items(&self.spec["args"]).map(text)))
    }

    /// As `kubectl exec` would, once the container has started.
    pub fn exec(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments.split_whitespace()))
    }

    /// The status with which the daemon answers a probe, such as `livenessProbe`.
    pub fn probe(&self, name: &str) -> u16 {
        self.status(text(&self.spec[name]["httpGet"]["path"]))
    }

    pub fn status(&self, path: &str) -> u16 {
        Client::new(&format!("http://{}", self.address), None).get(path).status
    }

    /// Copies each Secret and ConfigMap to where it is mounted.
    pub fn update_volumes(&self) {
        for mount in items(&self.spec["volumeMounts"]) {
            let volume = named(&self.pod["volumes"], text(&mount["name"]));
            let files = match &volume["secret"] {
                Value::Null => self.data("configmaps", &volume["configMap"], "name"),
                secret => self.data("secrets", secret, "secretName"),
            };
            files.iter().for_each(|(name, file)| self.write(text(&mount["mountPath"]), name, file));
        }
    }

    fn command<'a>(&self, arguments: impl Iterator<Item = &'a str>) -> Command {
        let is_root = fs::metadata(&self.root).unwrap().uid() == 0;
        let mut container = command(if is_root { "chroot" } else { "unshare" });
        match is_root {
            true => container.arg("--userspec=65532:65532"),
            false => container.args(["--map-root-user", "--root"]),
        };
        container.arg(&self.root).arg("/oc-watchdog").args(arguments);
        for source in items(&self.spec["envFrom"]) {
            container.envs(self.data("secrets", &source["secretRef"], "name"));
        }
        container.envs(items(&self.spec["env"]).map(|it| (text(&it["name"]), text(&it["value"]))));
        container.env("OC_WATCHDOG_HTTP__LISTEN", &self.address);
        container.env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
        container.env("KUBERNETES_SERVICE_PORT", self.cluster.port.to_string());
        container
    }

    /// The contents of the Secret or ConfigMap that `reference` names in `field`.
    fn data(&self, plural: &str, reference: &Value, field: &str) -> BTreeMap<String, String> {
        let path =
            format!("/api/v1/namespaces/{}/{plural}/{}", self.namespace, text(&reference[field]));
        let Some(object) = self.cluster.get(&path) else {
            assert_eq!(reference["optional"], true, "the whole pod would wait for {path}");
            return BTreeMap::new();
        };
        let content = |value: &Value| match plural {
            "secrets" => String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap()).unwrap(),
            _ => text(value).to_owned(),
        };
        let entries = object["data"].as_object().unwrap().iter();
        entries.map(|(name, value)| (name.clone(), content(value))).collect()
    }

    /// A kubelet replaces a file in one step, too.
    fn write(&self, directory: &str, name: &str, content: &str) {
        let (directory, draft) = (self.root.join(&directory[1..]), self.root.join("draft"));
        fs::create_dir_all(&directory).unwrap();
        fs::write(&draft, content).unwrap();
        fs::rename(draft, directory.join(name)).unwrap();
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    items(list).find(|item| item["name"] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
