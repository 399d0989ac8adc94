//! The two ways of putting the watchdog on a cluster.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use crate::tools::HELM;
use crate::{Cluster, Outcome, PROJECT, command, output_of, scratch};

impl Cluster {
    /// Creates the namespace `opencloud`, and returns a kustomization with a stand-in for oc-datacenter.
    pub fn datacenter_kustomization(&self) -> PathBuf {
        let overlay = scratch("overlay");
        let labels = json!({ "app": "oc-datacenter" });
        let containers = json!([{ "name": "oc-datacenter", "image": "oc-datacenter:test" }]);
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "oc-datacenter" },
            "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": { "containers": containers } } },
        });
        fs::write(overlay.join("deployment.json"), deployment.to_string()).unwrap();
        let kustomization = "namespace: opencloud\nresources: [deployment.json]\n";
        fs::write(overlay.join("kustomization.yaml"), kustomization).unwrap();
        self.create("/api/v1/namespaces", json!({ "metadata": { "name": "opencloud" } }));
        overlay
    }

    /// Applies that kustomization with these components, where `oc-watchdog` is `deploy/`.
    pub fn deploy_sidecar(&self, components: &str) {
        let overlay = self.datacenter_kustomization();
        let (deploy, file) = (format!("{PROJECT}/deploy"), overlay.join("kustomization.yaml"));
        output_of(command("cp").args(["-r", &deploy]).arg(overlay.join("oc-watchdog")));
        let kustomization = fs::read_to_string(&file).unwrap();
        fs::write(file, format!("{kustomization}components: [{components}]\n")).unwrap();
        output_of(self.kubectl().args(["apply", "--validate=strict", "-k"]).arg(overlay));
    }

    /// Runs Helm from the root of the checkout.
    pub fn helm(&self, arguments: &str) -> Outcome {
        let mut helm = command(HELM.program("helm"));
        helm.current_dir(PROJECT).env("KUBECONFIG", &self.admin_kubeconfig);
        Outcome::of(helm.args(arguments.split_whitespace()))
    }
}
