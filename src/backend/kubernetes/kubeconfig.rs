//! Finds the cluster and the credentials for it, by kubectl's rules.
//!
//! No error quotes a kubeconfig, since nearly any line of one may hold a secret.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{self as file, AuthInfo, Kubeconfig, KubeconfigError};
use secrecy::{ExposeSecret, SecretString};

use super::KUBERNETES;
use crate::backend::error::chain;
use crate::backend::{self, Error};
use crate::config::{ClusterAccess, Kubernetes, datacenter, read_text};

type Result<T> = std::result::Result<T, String>;

/// The pinned or else the current context, with the contents of every file that it names in place of the name.
pub(in crate::backend) struct Context {
    /// The setting to blame for what is wrong with it.
    source: &'static str,
    pub(super) cluster: file::Cluster,
    pub(super) user: AuthInfo,
    pub(super) in_cluster: bool,
}

impl Context {
    pub fn read(settings: &Kubernetes) -> backend::Result<Self> {
        let pinned = settings.context.as_deref();
        let (source, found) = match &settings.access {
            ClusterAccess::Kubeconfig(path) => {
                ("kubernetes.kubeconfig", current(std::slice::from_ref(path), pinned).map(Some))
            }
            ClusterAccess::Datacenter(path) => {
                ("--datacenter-config", of_datacenter(path).map(Some))
            }
            ClusterAccess::Discover => ("KUBECONFIG", discovered(pinned)),
        };
        let found = found.map_err(|problem| KUBERNETES.bad_setting(source, problem))?;
        let in_cluster = found.is_none();
        if pinned.is_some()
            && (in_cluster || matches!(settings.access, ClusterAccess::Datacenter(_)))
        {
            return Err(
                KUBERNETES.bad_setting("kubernetes.context", "is set, but no kubeconfig is used")
            );
        }
        let (cluster, user) = found.map_or_else(of_pod, Ok)?;
        let mut context = Self { source, cluster, user, in_cluster };
        context.read_files().map_err(|problem| context.wrong(problem))?;
        Ok(context)
    }

    /// Changes whenever anything that a client is made from does.
    pub fn fingerprint(&self) -> SecretString {
        serde_json::json!([self.cluster, self.user]).to_string().into()
    }

    pub(super) fn wrong(&self, problem: impl std::fmt::Display) -> Error {
        KUBERNETES.bad_setting(self.source, problem)
    }

    fn read_files(&mut self) -> Result<()> {
        let (cluster, user) = (&mut self.cluster, &mut self.user);
        cluster.certificate_authority_data = embedded(
            cluster.certificate_authority_data.as_deref(),
            cluster.certificate_authority.take(),
        )?;
        user.client_certificate_data =
            embedded(user.client_certificate_data.as_deref(), user.client_certificate.take())?;
        let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        user.client_key_data = embedded(key, user.client_key.take())?.map(Into::into);
        // The client library would send a token file as it is, newline and all, and fail.
        let token = match user.token_file.take().filter(|path| is_file_name(path)) {
            Some(path) => Some(read_text(Path::new(&path))?),
            None => user.token.as_ref().map(|token| token.expose_secret().to_owned()),
        };
        user.token = given(token.as_deref()).map(Into::into);
        Ok(())
    }
}

/// In a kubeconfig, an empty string is a field that is not set.
pub(super) fn given(field: Option<&str>) -> Option<&str> {
    field.map(str::trim).filter(|value| !value.is_empty())
}

/// The library resolves an empty path to the kubeconfig's directory.
fn is_file_name(path: &str) -> bool {
    !path.is_empty() && !path.ends_with('/')
}

/// Base64 on one line, from a `…-data` field or else from the file that its twin names.
fn embedded(data: Option<&str>, path: Option<String>) -> Result<Option<String>> {
    match (given(data), path.filter(|path| is_file_name(path))) {
        (Some(data), _) => Ok(Some(data.split_whitespace().collect())),
        (None, Some(path)) => Ok(Some(BASE64_STANDARD.encode(read_text(Path::new(&path))?))),
        (None, None) => Ok(None),
    }
}

/// `None` when no kubeconfig is named and there is none at home. A broken one is an error: falling
/// back to the pod's account could mean another cluster.
fn discovered(pinned: Option<&str>) -> Result<Option<(file::Cluster, AuthInfo)>> {
    let exists = |path: &PathBuf| path.try_exists().unwrap_or(true);
    let Some(list) = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) else {
        let at_home = std::env::home_dir().map(|home| home.join(".kube/config"));
        return at_home
            .filter(|path| path.exists())
            .map(|path| current(&[path], pinned))
            .transpose();
    };
    match std::env::split_paths(&list).filter(exists).collect::<Vec<_>>().as_slice() {
        [] => Err(format!("no file in {} exists", list.display())),
        paths => current(paths, pinned).map(Some),
    }
}

/// The first file to set a value, or to define a name, wins.
fn current(paths: &[PathBuf], pinned: Option<&str>) -> Result<(file::Cluster, AuthInfo)> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        let mut next = Kubeconfig::read_from(path).map_err(|error| match error {
            KubeconfigError::Parse(_) => format!(
                "{} is not a valid kubeconfig; `kubectl config view` shows where",
                path.display()
            ),
            other => chain(&other),
        })?;
        next.current_context.take_if(|name| name.is_empty());
        merged = merged.merge(next).map_err(|error| chain(&error))?;
    }
    let name =
        pinned.map(str::to_owned).or(merged.current_context).ok_or("has no current-context")?;
    let context = (merged.contexts.into_iter().find(|context| context.name == name))
        .and_then(|named| named.context)
        .ok_or_else(|| format!("has no context named {name}"))?;
    let cluster = (merged.clusters.into_iter().find(|cluster| cluster.name == context.cluster))
        .and_then(|named| named.cluster)
        .ok_or_else(|| format!("has no cluster named {}", context.cluster))?;
    let user = merged.auth_infos.into_iter().find(|user| Some(&user.name) == context.user.as_ref());
    Ok((cluster, user.and_then(|named| named.auth_info).unwrap_or_default()))
}

fn of_datacenter(path: &Path) -> Result<(file::Cluster, AuthInfo)> {
    let datacenter::Cluster { server, ca, certificate, key } =
        datacenter::read(path)?.cluster.ok_or("it no longer names a cluster")?;
    let cluster = file::Cluster {
        server: Some(server),
        certificate_authority_data: ca,
        ..Default::default()
    };
    let user = AuthInfo {
        client_certificate_data: Some(certificate),
        client_key_data: Some(key),
        ..Default::default()
    };
    Ok((cluster, user))
}

fn of_pod() -> backend::Result<(file::Cluster, AuthInfo)> {
    let pod = kube::Config::incluster().map_err(|error| {
        let remedy =
            "set kubernetes.kubeconfig, or kubernetes.enabled = false on a storage-only peer";
        let cause = format!("no kubeconfig, and not in a pod ({error}); {remedy}");
        KUBERNETES.error("find a cluster", cause)
    })?;
    let cluster = file::Cluster {
        server: Some(pod.cluster_url.to_string()),
        certificate_authority: pod.root_cert_file.map(|path| path.display().to_string()),
        ..Default::default()
    };
    Ok((cluster, pod.auth_info))
}
