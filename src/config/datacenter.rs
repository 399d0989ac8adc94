//! The connections in oc-datacenter's own JSON settings. Its versions spell keys differently
//! (`mongourl`, `MONGO_URL`), so case and underscores are ignored.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;
use serde_json::Value;

use super::read_text;

#[derive(Debug, Default)]
pub struct Connections {
    pub mongo_url: Option<SecretString>,
    pub mongo_database: Option<String>,
    pub cluster: Option<Cluster>,
}

/// The credentials are base64 of PEM, as in a kubeconfig.
#[derive(Debug)]
pub struct Cluster {
    pub server: String,
    pub ca: Option<String>,
    pub certificate: String,
    pub key: SecretString,
}

pub fn read(path: &Path) -> Result<Connections, String> {
    parse(&read_text(path)?).map_err(|problem| format!("{}: {problem}", path.display()))
}

fn parse(json: &str) -> Result<Connections, String> {
    let entries: BTreeMap<String, Value> = serde_json::from_str(json).map_err(|error| {
        format!("not a JSON object (line {}, column {})", error.line(), error.column())
    })?;
    let text = |field: &str| {
        let spellings =
            entries.iter().filter(|(key, _)| key.replace('_', "").eq_ignore_ascii_case(field));
        let mut values = Vec::new();
        for (_, value) in spellings {
            match value {
                Value::Null => {}
                Value::String(text) => values.push(text.trim().to_owned()),
                Value::Number(number) => values.push(number.to_string()),
                _ => return Err(format!("{field} must be text")),
            }
        }
        values.retain(|value| !value.is_empty());
        values.dedup();
        match values.len() {
            0 | 1 => Ok(values.pop()),
            _ => Err(format!("{field} is given twice, with different values")),
        }
    };
    let pem = |field: &str| text(field)?.map(|value| base64_pem(field, &value)).transpose();

    let cluster = match (text("KubeHost")?, pem("KubeCert")?, pem("KubeData")?) {
        (Some(host), Some(certificate), Some(key)) => Some(Cluster {
            server: server(&host, text("KubePort")?),
            ca: pem("KubeCA")?,
            certificate,
            key: key.into(),
        }),
        // Without credentials, oc-datacenter itself can only be using its pod's service account.
        (_, None, None) => None,
        _ => return Err("KubeHost, KubeCert and KubeData must be given together".to_owned()),
    };
    Ok(Connections {
        mongo_url: text("MongoUrl")?.map(Into::into),
        mongo_database: text("MongoDatabase")?,
        cluster,
    })
}

fn server(host: &str, port: Option<String>) -> String {
    let host = host.trim_end_matches('/');
    let url = if host.contains("://") { host.to_owned() } else { format!("https://{host}") };
    let has_port = url.parse::<http::Uri>().is_ok_and(|uri| uri.port().is_some());
    match port {
        Some(port) if !has_port => format!("{url}:{port}"),
        _ => url,
    }
}

fn base64_pem(field: &str, value: &str) -> Result<String, String> {
    const HEADER: &str = "-----BEGIN ";
    if value.contains(HEADER) {
        return Ok(BASE64_STANDARD.encode(format!("{value}\n")));
    }
    let compact: String = value.split_whitespace().collect();
    match BASE64_STANDARD.decode(&compact) {
        Ok(bytes) if String::from_utf8_lossy(&bytes).contains(HEADER) => Ok(compact),
        _ => Err(format!("{field} is neither PEM nor base64 of PEM")),
    }
}
