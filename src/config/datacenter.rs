//! The connections in oc-datacenter's own JSON settings. Its versions spell keys differently
//! (`mongourl`, `MONGO_URL`), so case and underscores are ignored.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::uri::Authority;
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

/// `KubeHost` may be a name, an address or a URL. A port in it outranks `KubePort`.
fn server(host: &str, port: Option<String>) -> String {
    let (scheme, rest) = host.split_once("://").unwrap_or(("https", host));
    let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let host = if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() };
    let has_port = host.parse::<Authority>().is_ok_and(|host| host.port().is_some());
    let port = port.filter(|_| !has_port).map(|port| format!(":{port}")).unwrap_or_default();
    format!("{scheme}://{host}{port}{}", path.trim_end_matches('/'))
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

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_host_takes_the_port_in_the_right_place() {
        for (host, server) in [
            ("k8s", "https://k8s:6443"),
            ("k8s:443", "https://k8s:443"),
            ("http://k8s/", "http://k8s:6443"),
            ("fd00::1", "https://[fd00::1]:6443"),
            ("[fd00::1]", "https://[fd00::1]:6443"),
            ("https://[fd00::1]:443", "https://[fd00::1]:443"),
            ("https://rancher/k8s/clusters/c-1", "https://rancher:6443/k8s/clusters/c-1"),
        ] {
            assert_eq!(super::server(host, Some("6443".to_owned())), server);
        }
    }
}
