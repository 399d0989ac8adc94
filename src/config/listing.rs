//! The settings in effect and where each came from, without any secret.

use std::collections::BTreeMap;

use config::{Value, ValueKind};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use super::check::known_keys;
use super::layers::{self, Entry, Origin, RULES, SERVERS, is_secret};
use super::load::load_with_values;
use super::{ClusterAccess, Error, Secret, Settings, Sources, duration, read_text};
use crate::model::text::in_words;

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
    /// For a duration, such as `6 minutes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_words: Option<String>,
    /// What `value` hides. It is needed to notice a change.
    #[serde(skip)]
    secret: Option<SecretString>,
}

impl Listing {
    /// Each setting whose value is another in `newer`, with the old and the new.
    pub fn changes<'a>(&'a self, newer: &'a Self) -> Vec<(&'a str, [String; 2])> {
        let mut pairs = BTreeMap::<_, [Option<&Row>; 2]>::new();
        for (side, listing) in [self, newer].into_iter().enumerate() {
            listing
                .settings
                .iter()
                .for_each(|row| pairs.entry(&*row.key).or_default()[side] = Some(row));
        }
        let value = |row: Option<&'a Row>| {
            row.and_then(|it| {
                it.secret.as_ref().map(ExposeSecret::expose_secret).or(it.value.as_deref())
            })
        };
        pairs.retain(|_, [old, new]| value(*old) != value(*new));
        pairs.into_iter().map(|(key, rows)| (key, rows.map(Row::for_people))).collect()
    }
}

impl Row {
    pub fn for_people(row: Option<&Self>) -> String {
        match row.map(|row| (row.value.as_deref(), &row.in_words)) {
            None | Some((None, _)) => "(not set)".to_owned(),
            Some((Some(""), _)) => "\"\"".to_owned(),
            Some((Some(value), Some(words))) if value != words => format!("{value} ({words})"),
            Some((Some(value), _)) => value.to_owned(),
        }
    }
}

/// Reads files only, so it works with every server down.
pub fn list(sources: &Sources) -> Result<Listing, Error> {
    let (settings, listing) = load_and_list(sources)?;
    require_files(&settings).map(|()| listing)
}

pub fn load_and_list(sources: &Sources) -> Result<(Settings, Listing), Error> {
    let (settings, values) = load_with_values(sources)?;
    let servers = layers::sections(&values, SERVERS);
    let mut rows = BTreeMap::new();
    for key in known_keys(&values) {
        let absent_server = servers.is_empty() && key.starts_with(SERVERS);
        let other_form = key.strip_suffix("_file").is_some_and(is_secret)
            || values.contains_key(&format!("{key}_file"));
        if !absent_server && !other_form && !key.starts_with(RULES) {
            rows.insert(key, (None, Origin::Default));
        }
    }
    let mut secrets = BTreeMap::new();
    for (key, Entry { value, origin }) in values {
        secrets
            .extend(is_secret(&key).then(|| (key.clone(), SecretString::from(value.to_string()))));
        let value = shown(&key, &value, sources);
        rows.insert(key, (Some(value), origin));
    }
    if let Secret::DatacenterMongoUrl(path) = &settings.mongo.url {
        rows.insert("mongo.url".to_owned(), (Some(HIDDEN.to_owned()), Origin::File(path.clone())));
    }
    if let Some(ClusterAccess::Datacenter(path)) = settings.kubernetes.as_ref().map(|it| &it.access)
    {
        let row = (Some(HIDDEN.to_owned()), Origin::File(path.clone()));
        rows.insert("kubernetes.kubeconfig".to_owned(), row);
    }
    let row = |(key, (value, origin)): (String, (Option<String>, Origin))| Row {
        in_words: value.as_deref().and_then(|value| duration(value).ok()).map(in_words),
        secret: secrets.remove(&key),
        source: origin.to_string(),
        key,
        value,
    };
    Ok((settings, Listing { settings: rows.into_iter().map(row).collect() }))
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
