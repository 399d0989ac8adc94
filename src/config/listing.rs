//! The settings in force and where each came from, without any secret.

use std::collections::BTreeMap;

use config::{Value, ValueKind};
use serde::Serialize;

use super::check::known_keys;
use super::layers::{self, Entry, Origin, is_secret};
use super::load::load_with_values;
use super::{ClusterAccess, Error, Secret, Settings, Sources, read_text};

const HIDDEN: &str = "(secret)";

#[derive(Debug, Serialize)]
pub struct Listing {
    pub settings: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub key: String,
    /// `None` for a setting that has no default and is not given.
    pub value: Option<String>,
    /// `default`, a file, a variable, or `as` and the setting that it follows.
    pub source: String,
}

/// Reads files only, so it works with every server down.
pub fn list(sources: &Sources) -> Result<Listing, Error> {
    let (settings, values) = load_with_values(sources)?;
    require_files(&settings)?;

    let servers = layers::servers(&values);
    let mut rows = BTreeMap::new();
    for key in known_keys(servers.clone()) {
        let absent_server = servers.is_empty() && key.starts_with("minio.");
        let other_form = key.strip_suffix("_file").is_some_and(is_secret)
            || values.contains_key(&format!("{key}_file"));
        if !absent_server && !other_form {
            rows.insert(key, (None, Origin::Default));
        }
    }
    for (key, Entry { value, origin }) in values {
        let value = shown(&key, &value, sources);
        rows.insert(key, (Some(value), origin));
    }
    if let Secret::DatacenterMongoUrl(path) = settings.mongo.url {
        rows.insert("mongo.url".to_owned(), (Some(HIDDEN.to_owned()), Origin::File(path)));
    }
    if let Some(ClusterAccess::Datacenter(path)) = settings.kubernetes.map(|it| it.access) {
        let row = (Some(HIDDEN.to_owned()), Origin::File(path));
        rows.insert("kubernetes.kubeconfig".to_owned(), row);
    }
    let row =
        |(key, (value, origin)): (_, (_, Origin))| Row { key, value, source: origin.to_string() };
    Ok(Listing { settings: rows.into_iter().map(row).collect() })
}

/// Loading leaves these files to the clients that use them.
fn require_files(settings: &Settings) -> Result<(), Error> {
    let kubeconfig = settings.kubernetes.iter().filter_map(|kubernetes| match &kubernetes.access {
        ClusterAccess::Kubeconfig(path) => Some(("kubernetes.kubeconfig".to_owned(), path)),
        ClusterAccess::Discover | ClusterAccess::Datacenter(_) => None,
    });
    let authorities = (settings.minio.iter()).filter_map(|minio| {
        Some((format!("minio.{}.ca_file", minio.name), minio.ca_file.as_ref()?))
    });
    let problems: Vec<_> = (kubeconfig.chain(authorities))
        .filter_map(|(key, path)| Some(format!("{key}: {}", read_text(path).err()?)))
        .collect();
    if problems.is_empty() { Ok(()) } else { Err(Error(problems)) }
}

fn shown(key: &str, value: &Value, sources: &Sources) -> String {
    let text = |value: &Value| value.to_string().trim().to_owned();
    match &value.kind {
        _ if is_secret(key) => HIDDEN.to_owned(),
        _ if key.ends_with("_file") || key == "kubernetes.kubeconfig" => {
            sources.resolve(&text(value)).display().to_string()
        }
        ValueKind::Array(items) => format!("{:?}", items.iter().map(text).collect::<Vec<_>>()),
        _ => text(value),
    }
}
