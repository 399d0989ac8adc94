//! Logins that were made from an earlier release's files in `deploy/`.

use std::fs;

use serde_json::json;

use crate::{Cluster, PROJECT, Site, new_id, output_of};

fn released(release: &str, name: &str) -> String {
    fs::read_to_string(format!("{PROJECT}/tests/released/{release}/deploy/{name}")).unwrap()
}

impl Site {
    /// Gives the watchdog that release's Kubernetes role, and no other.
    pub fn use_role_of(&self, release: &str) {
        // Renamed, because the cluster has today's role, and other tests may share it.
        let (name, path) = (format!("released-{}", new_id()), self.directory.join("rbac.yaml"));
        fs::write(&path, released(release, "rbac.yaml").replace("oc-watchdog", &name)).unwrap();
        output_of(self.cluster.kubectl().args(["create", "--validate=false", "-f"]).arg(path));
        let tokens = format!("/api/v1/namespaces/default/serviceaccounts/{name}/token");
        let token = self.cluster.create(&tokens, json!({ "spec": {} }))["status"]["token"].take();
        let kubeconfig = Cluster::kubeconfig(&self.cluster.url, json!({ "token": token }));
        self.set("kubernetes.kubeconfig", kubeconfig.to_str());
    }

    /// Gives the watchdog that release's MinIO policy, and no other.
    pub fn use_minio_policy_of(&self, release: &str) {
        let policy = serde_json::from_str(&released(release, "minio-policy.json")).unwrap();
        self.set("minio.main.access_key", self.storage().server.user_with(&policy));
    }
}
