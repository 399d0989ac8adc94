//! Finds the cluster and the credentials for it.

use std::path::Path;

use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use secrecy::ExposeSecret;
use serde_json::json;

use super::{Cluster, KUBERNETES};
use crate::backend::Result;
use crate::backend::error::chain;
use crate::config::{self, ClusterAccess, Settings, datacenter, read_text};

impl Cluster {
    pub(in crate::backend) async fn connect(
        kubernetes: &config::Kubernetes,
        settings: &Settings,
    ) -> Result<Self> {
        let (key, kubeconfig) = match &kubernetes.access {
            ClusterAccess::Discover => ("KUBECONFIG", discovered()),
            ClusterAccess::Kubeconfig(path) => {
                ("kubernetes.kubeconfig", Kubeconfig::read_from(path).map(Some).map_err(describe))
            }
            ClusterAccess::Datacenter(path) => {
                ("--datacenter-config", of_datacenter(path).map(Some))
            }
        };
        let wrong = |problem| KUBERNETES.bad_setting(key, problem);
        let mut config = match kubeconfig.map_err(wrong)? {
            Some(kubeconfig) => (Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await)
                .map_err(|error| wrong(describe(error)))?,
            None => Config::incluster().map_err(|error| {
                let remedy = "set kubernetes.kubeconfig, or kubernetes.enabled = false on a storage-only peer";
                KUBERNETES.error("find a cluster", format!("no kubeconfig, and not in a pod ({error}); {remedy}"))
            })?,
        };
        trim_token_file(&mut config.auth_info);
        // The client's own retries would send a delete again after its clearance ran out.
        config.default_retry = false;
        let authority = config.cluster_url.authority().map_or("", |authority| authority.as_str());
        let address = authority.rsplit('@').next().unwrap_or_default().into();
        Ok(Self {
            client: Client::try_from(config).map_err(|error| wrong(chain(&error)))?,
            address,
            volume_pattern: settings.naming.volume.clone(),
            timeout: settings.limits.call_timeout,
            concurrency: kubernetes.concurrency,
        })
    }
}

/// The client cannot send a token file that ends in a newline, as one written by hand does, so it is
/// given the token itself. Once that is refused, the client is made again from the file.
fn trim_token_file(user: &mut AuthInfo) {
    let text = user.token_file.as_ref().and_then(|path| read_text(Path::new(path)).ok());
    if let Some(text) = text.filter(|text| text.trim() != text) {
        user.token_file = None;
        user.token.get_or_insert_with(|| text.trim().into());
    }
}

/// `None` when there is no kubeconfig, which leaves the pod's service account. A broken one is an
/// error, where the client library would fall back to another cluster's credentials.
fn discovered() -> std::result::Result<Option<Kubeconfig>, String> {
    let named = std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty());
    match Kubeconfig::read() {
        Err(KubeconfigError::FindPath | KubeconfigError::ReadConfig(..)) if !named => Ok(None),
        read => read.map(Some).map_err(describe),
    }
}

fn of_datacenter(path: &Path) -> std::result::Result<Kubeconfig, String> {
    let cluster = datacenter::read(path)?.cluster.ok_or("it no longer names a cluster")?;
    let kubeconfig = json!({
        "current-context": "oc",
        "contexts": [{ "name": "oc", "context": { "cluster": "oc", "user": "oc" } }],
        "clusters": [{ "name": "oc", "cluster": { "server": cluster.server, "certificate-authority-data": cluster.ca } }],
        "users": [{ "name": "oc", "user": {
            "client-certificate-data": cluster.certificate,
            "client-key-data": cluster.key.expose_secret(),
        } }],
    });
    serde_json::from_value(kubeconfig)
        .map_err(|_| "its Kube settings do not make a kubeconfig".to_owned())
}

/// A YAML error can quote the file, tokens and all.
fn describe(error: KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(_) => {
            "is not a valid kubeconfig; `kubectl config view` shows where".to_owned()
        }
        other => chain(&other),
    }
}
