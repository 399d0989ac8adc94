//! The two ways of putting the watchdog on a cluster.

use std::fs;

use serde_json::json;

use crate::tools::HELM;
use crate::{Cluster, Outcome, PROJECT, command, output_of, scratch};

impl Cluster {
    /// Applies the kustomization over a stand-in for oc-datacenter, and returns their namespace.
    pub fn deploy_sidecar(&self) -> &'static str {
        let overlay = scratch("overlay");
        output_of(
            command("cp")
                .args(["-r", &format!("{PROJECT}/deploy")])
                .arg(overlay.join("oc-watchdog")),
        );
        let labels = json!({ "app": "oc-datacenter" });
        let containers = json!([{ "name": "oc-datacenter", "image": "oc-datacenter:test" }]);
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "oc-datacenter" },
            "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": { "containers": containers } } },
        });
        fs::write(overlay.join("deployment.json"), deployment.to_string()).unwrap();
        let kustomization = "namespace: opencloud\nresources: [deployment.json]\ncomponents: [oc-watchdog]\n\
            images: [{ name: oc-watchdog, newTag: test }]\n";
        fs::write(overlay.join("kustomization.yaml"), kustomization).unwrap();
        self.create("/api/v1/namespaces", json!({ "metadata": { "name": "opencloud" } }));
        output_of(self.kubectl().args(["apply", "--validate=strict", "-k"]).arg(overlay));
        "opencloud"
    }

    /// Runs Helm from the root of the checkout, as the manual does.
    pub fn helm(&self, arguments: &str) -> Outcome {
        let mut helm = command(HELM.program("helm"));
        helm.current_dir(PROJECT).env("KUBECONFIG", &self.admin_kubeconfig);
        Outcome::of(helm.args(arguments.split_whitespace()))
    }
}
