//! A kubeconfig's `exec` login helper. The client library would wait on one forever, and could not
//! end it, so it is run from here: with no terminal, and killed when its caller gives up.

use std::process::Stdio;

use jiff::Timestamp;
use kube::config::{ExecAuthCluster, ExecConfig};
use rustix::process::{Pid, Signal, kill_process_group};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};

use crate::backend::transport::Identity;

const MAX_OUTPUT_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Login {
    pub token: Option<SecretString>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

pub(super) struct Helper {
    /// All of it that may be shown: arguments and variables can hold secrets.
    pub program: String,
    exec: ExecConfig,
    cluster: Option<ExecAuthCluster>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

impl Helper {
    pub fn new(exec: ExecConfig, cluster: &kube::config::Cluster) -> Result<Self, String> {
        let cluster = exec.provide_cluster_info.then(|| cluster.try_into()).transpose();
        Ok(Self {
            program: exec.command.clone().ok_or("its exec section has no command")?,
            cluster: cluster.map_err(|error: kube::config::KubeconfigError| error.to_string())?,
            exec,
        })
    }

    pub async fn run(&self) -> Result<Login, String> {
        let output = self.output().await?;
        // The parser's own message could quote the token.
        let ExecCredential { status } =
            serde_json::from_slice(&output).map_err(|_| "it printed no ExecCredential")?;
        let [token, certificate, key] =
            [status.token, status.client_certificate_data, status.client_key_data]
                .map(|field| field.filter(|value| !value.is_empty()));
        let identity = (certificate.zip(key))
            .map(|(certificate, key)| Identity::parse(certificate.as_bytes(), key.as_bytes()))
            .transpose()?;
        if token.is_none() && identity.is_none() {
            return Err("it gave neither a token nor a certificate and its key".to_owned());
        }
        Ok(Login { token: token.map(Into::into), identity, expires: status.expiration_timestamp })
    }

    async fn output(&self) -> Result<Vec<u8>, String> {
        let mut running = Running(self.command().spawn().map_err(|error| {
            let hint = self.exec.install_hint.iter().map(|hint| format!("; {}", hint.trim()));
            format!("{error}{}", hint.collect::<String>())
        })?);
        let mut output = Vec::new();
        if let Some(stdout) = running.0.stdout.take() {
            let mut bounded = stdout.take(MAX_OUTPUT_BYTES);
            bounded.read_to_end(&mut output).await.map_err(|error| error.to_string())?;
        }
        match running.0.wait().await.map_err(|error| error.to_string())? {
            status if status.success() => Ok(output),
            status => Err(format!("it ended with {status}")),
        }
    }

    fn command(&self) -> Command {
        let request = json!({
            "apiVersion": self.exec.api_version,
            "kind": "ExecCredential",
            "spec": { "interactive": false, "cluster": self.cluster },
        });
        let variables = self.exec.env.iter().flatten();
        let mut command = Command::new(&self.program);
        command.args(self.exec.args.iter().flatten());
        command.envs(variables.filter_map(|pair| pair.get("name").zip(pair.get("value"))));
        command.env("KUBERNETES_EXEC_INFO", request.to_string());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0);
        command
    }
}

/// A helper is often a script, so what hangs is its child. Dropping this kills them all, unless the
/// helper has already been seen to end.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            // It fails only if they have all gone.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}
