//! containerd and a kubelet in the guest, joined to the site's cluster as the node `localhost`.

use std::fs;
use std::path::Path;

use sandbox::tools::CURRENT;
use sandbox::{Cluster, PROJECT, Process, command, output_of, scratch};
use serde_json::{Value, json};

use crate::machine::{Machine, address_for_guest, for_guest};
use crate::operator::{Operator, VERSION};
use crate::{passed, until};

const CONTAINERD: &str = r#"version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/oc-datacenter:test"
registry.config_path = "/etc/containerd/certs.d"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2""#;

pub struct Node {
    _scheduler: Process,
}

impl Node {
    pub fn join(operator: &Operator, machine: &Machine) -> Self {
        let site = &operator.site;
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
        let registry = format!("server = 'http://127.0.0.1:{}'", operator.registry_port);
        let hosts = "/etc/containerd/certs.d/registry.example.org/hosts.toml";
        machine.write(hosts, &address_for_guest(&registry));
        machine.write("/etc/cni/net.d/pods.conf", &network.to_string());
        machine.write("/etc/kubelet/config.json", &kubelet.to_string());
        machine.write("/etc/kubelet/kubeconfig", &for_guest(&site.cluster.admin_kubeconfig));
        // Not in the kubelet's namespace, so that the kubelet has to pull it.
        let printed = machine.run(&format!(
            "systemctl start containerd
            ctr images import /mnt/release/*.oci.tar
            ctr run --rm docker.io/library/oc-watchdog:{VERSION} once /oc-watchdog --version"
        ));
        assert!(printed.contains(&format!("oc-watchdog {VERSION}")), "{printed}");
        passed("containerd loads the OCI archive, and runs it");
        machine.run(
            "ctr --namespace k8s.io images import /mnt/oc-datacenter.tar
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

/// The watchdog's log, which is empty until its container has started.
pub fn log(cluster: &Cluster, pod: &Value) -> String {
    let namespace = pod["metadata"]["namespace"].as_str().unwrap();
    let path = format!("/api/v1/namespaces/{namespace}/pods/{}/log", name(pod));
    let reply = cluster.admin.get(&format!("{path}?container=oc-watchdog"));
    if reply.status == 200 { reply.text() } else { String::new() }
}

/// The kubelet, kubectl, and an image that only sleeps, to stand in for oc-datacenter.
pub fn add_files(directory: &Path) {
    for name in ["kubelet", "kubectl"] {
        fs::copy(CURRENT.program(name), directory.join(name)).unwrap();
    }
    let build = r#"image=image:docker.io/library/oc-datacenter:test
        "$0/deploy/rootfs.sh" /bin/sleep root
        tar -cf layer.tar -C root .
        umoci init --layout image
        umoci new --image $image
        umoci raw add-layer --image $image layer.tar
        umoci config --image $image --config.user 65532 --config.entrypoint /oc-watchdog --config.cmd infinity
        tar -cf "$1/oc-datacenter.tar" -C image blobs index.json oci-layout"#;
    output_of(
        command("sh").args(["-ec", build, PROJECT]).arg(directory).current_dir(scratch("image")),
    );
}
