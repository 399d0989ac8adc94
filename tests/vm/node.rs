//! containerd and a kubelet in the guest, joined to the site's cluster as the node `localhost`.

use std::fs;
use std::path::Path;

use sandbox::tools::CURRENT;
use sandbox::{Cluster, PROJECT, Process, Site, command, output_of, scratch};
use serde_json::{Value, json};

use crate::machine::{Machine, for_guest};
use crate::until;

const CONTAINERD: &str = r#"version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/oc-datacenter:test"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2""#;

pub struct Node {
    _scheduler: Process,
}

impl Node {
    pub fn join(site: &Site, machine: &Machine) -> Self {
        let mut scheduler = command(CURRENT.program("kube-scheduler"));
        scheduler.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]);
        scheduler.arg(&site.cluster.admin_kubeconfig);
        let node = Self { _scheduler: Process::start(scheduler) };

        let addresses = json!({ "type": "host-local", "subnet": "10.1.0.0/24", "routes": [{ "dst": "0.0.0.0/0" }] });
        let network = json!({ "cniVersion": "0.4.0", "name": "pods", "type": "ptp", "ipMasq": true, "ipam": addresses });
        let kubelet = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "port": machine.kubelet_port, "syncFrequency": "15s", "runtimeRequestTimeout": "10m",
            "authentication": { "anonymous": { "enabled": true }, "webhook": { "enabled": false } },
            "authorization": { "mode": "AlwaysAllow" },
        });
        machine.write("/etc/containerd/config.toml", CONTAINERD);
        machine.write("/etc/cni/net.d/pods.conf", &network.to_string());
        machine.write("/etc/kubelet/config.json", &kubelet.to_string());
        machine.write("/etc/kubelet/kubeconfig", &for_guest(&site.cluster.admin_kubeconfig));
        machine.run(
            "systemctl start containerd
            for image in /mnt/*.tar; do ctr --namespace k8s.io images import $image; done
            systemd-run --unit kubelet --property Restart=always /mnt/kubelet --node-ip 10.0.0.15 \
              --config /etc/kubelet/config.json --kubeconfig /etc/kubelet/kubeconfig",
        );
        until("the kubelet is ready", || {
            site.cluster.get("/api/v1/nodes/localhost").is_some_and(|node| is_ready(&node))
        });
        node
    }
}

pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// The pods in a namespace that are not on their way out.
pub fn pods(cluster: &Cluster, namespace: &str) -> Vec<Value> {
    let mut pods = cluster.list(&format!("/api/v1/namespaces/{namespace}/pods"));
    pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    pods
}

pub fn name(pod: &Value) -> &str {
    pod["metadata"]["name"].as_str().unwrap()
}

pub fn restarts(pod: &Value) -> u64 {
    let containers = pod["status"]["containerStatuses"].as_array().unwrap();
    containers.iter().map(|container| container["restartCount"].as_u64().unwrap()).sum()
}

/// Runs a kubectl command that has to succeed.
#[track_caller]
pub fn kubectl(cluster: &Cluster, arguments: &str) -> String {
    output_of(cluster.kubectl().args(arguments.split(' ')))
}

/// The watchdog's log, which is empty until its container has started.
pub fn log(cluster: &Cluster, pod: &Value) -> String {
    let namespace = pod["metadata"]["namespace"].as_str().unwrap();
    let path = format!("/api/v1/namespaces/{namespace}/pods/{}/log", name(pod));
    let reply = cluster.admin.get(&format!("{path}?container=oc-watchdog"));
    if reply.status == 200 { reply.text() } else { String::new() }
}

/// The kubelet, the watchdog's image, and one that only sleeps, to stand in for oc-datacenter.
pub fn add_files(directory: &Path, binary: &Path) {
    fs::copy(CURRENT.program("kubelet"), directory.join("kubelet")).unwrap();
    add_image(directory, "oc-watchdog", binary, "run");
    add_image(directory, "oc-datacenter", Path::new("/bin/sleep"), "infinity");
}

/// Does what `deploy/Dockerfile`'s last stage does, in the format of `docker save`.
fn add_image(directory: &Path, name: &str, program: &Path, argument: &str) {
    let (root, parts) = (scratch("rootfs"), scratch("image"));
    let pack = |from: &Path, to: &Path| {
        output_of(command("sh").args(["-c", r#"tar -cf "$0" *"#]).arg(to).current_dir(from))
    };
    output_of(command(format!("{PROJECT}/deploy/rootfs.sh")).args([program, &root]));
    pack(&root, &parts.join("layer.tar"));
    let digest = output_of(command("sha256sum").arg(parts.join("layer.tar")));
    let config = json!({
        "architecture": "amd64", "os": "linux",
        "config": { "User": "65532:65532", "Entrypoint": ["/oc-watchdog"], "Cmd": [argument] },
        "rootfs": { "type": "layers", "diff_ids": [format!("sha256:{}", &digest[..64])] },
    });
    let manifest = json!([{ "Config": "config.json", "RepoTags": [format!("{name}:test")], "Layers": ["layer.tar"] }]);
    fs::write(parts.join("config.json"), config.to_string()).unwrap();
    fs::write(parts.join("manifest.json"), manifest.to_string()).unwrap();
    pack(&parts, &directory.join(format!("{name}.tar")));
}
