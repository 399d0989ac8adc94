//! Every source as a flat map of dotted keys, laid one over another. Each value remembers where it
//! came from, for messages and for `oc-watchdog config`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use config::{Environment, FileFormat, Source, Value, ValueKind};

use super::sources::{PREFIX, variable_for};
use super::{Sources, read_text};
use crate::model::Naming;

const MINIO_CONCURRENCY: i64 = 4;

#[derive(Clone, Debug)]
pub(super) enum Origin {
    Default,
    /// By default it equals this other setting.
    Follows(String),
    File(PathBuf),
    Variable(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::Follows(key) => write!(f, "as {key}"),
            Self::File(path) => path.display().fmt(f),
            Self::Variable(name) => f.write_str(name),
        }
    }
}

/// It has no `Debug`, because the value may be a secret.
#[derive(Clone)]
pub(super) struct Entry {
    pub value: Value,
    pub origin: Origin,
}

pub(super) type Layer = BTreeMap<String, Entry>;

/// The settings file, and over it the variables.
pub(super) fn given(sources: &Sources) -> Result<Layer, String> {
    let mut layer = sources.file.as_deref().map(file).transpose()?.unwrap_or_default();
    let variables = variables(sources)?;
    // A secret in a variable, in either form, overrides the file in both.
    for key in variables.keys() {
        let secret = key.strip_suffix("_file").unwrap_or(key);
        if is_secret(secret) {
            layer.remove(secret);
            layer.remove(&format!("{secret}_file"));
        }
    }
    layer.extend(variables);
    Ok(layer)
}

pub(super) fn is_secret(key: &str) -> bool {
    matches!(key.rsplit('.').next(), Some("url" | "access_key" | "secret_key"))
}

/// The sections whose names a site chooses: one for each MinIO server, and one for each retention rule.
pub(super) const SERVERS: &str = "minio.";
pub(super) const RULES: &str = "retention.rules.";

/// The names of the sections under `prefix`.
pub(super) fn sections(layer: &Layer, prefix: &str) -> BTreeSet<String> {
    let name = |key: &String| Some(key.strip_prefix(prefix)?.split_once('.')?.0.to_owned());
    layer.keys().filter_map(name).collect()
}

/// `layer` over the defaults for a site with these MinIO servers.
pub(super) fn over_defaults(layer: Layer, servers: &BTreeSet<String>) -> Layer {
    let mut all = toml(include_str!("defaults.toml"), &Origin::Default).expect("it is tested");
    let mut default = |key: &str, value: Value| {
        all.insert(key.to_owned(), Entry { value, origin: Origin::Default });
    };
    default("naming.bucket", Naming::DEFAULT_BUCKET.into());
    default("naming.volume", Naming::DEFAULT_VOLUME.into());
    default("journal.instance", host_and_process().into());
    for name in servers {
        default(&format!("minio.{name}.concurrency"), MINIO_CONCURRENCY.into());
        default(&format!("minio.{name}.exclusive"), false.into());
    }
    all.extend(layer);
    for kind in ["namespace", "account", "volume", "bucket"] {
        let usual = format!("retention.{kind}");
        let entry = Entry { value: all[&usual].value.clone(), origin: Origin::Follows(usual) };
        all.entry(format!("retention.failed.{kind}")).or_insert(entry);
    }
    all
}

/// Tables within tables, as serde wants them.
pub(super) fn nested<'a>(entries: impl IntoIterator<Item = (&'a str, &'a Value)>) -> Value {
    let mut table = config::Map::new();
    let mut sections = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in entries {
        match key.split_once('.') {
            Some((section, rest)) => sections.entry(section).or_default().push((rest, value)),
            None => drop(table.insert(key.to_owned(), value.clone())),
        }
    }
    table.extend(sections.into_iter().map(|(name, entries)| (name.to_owned(), nested(entries))));
    table.into()
}

pub(super) fn file(path: &Path) -> Result<Layer, String> {
    toml(&read_text(path)?, &Origin::File(path.into()))
}

fn toml(text: &str, origin: &Origin) -> Result<Layer, String> {
    let table = (config::File::from_str(text, FileFormat::Toml).collect())
        .map_err(|error| format!("{origin}: {}", syntax_error(&error.to_string())))?;
    let mut layer = Layer::new();
    for (key, value) in table {
        flatten(key.to_lowercase(), value, origin, &mut layer)?;
    }
    Ok(layer)
}

fn flatten(key: String, value: Value, origin: &Origin, layer: &mut Layer) -> Result<(), String> {
    match value.kind {
        ValueKind::Table(table) => (table.into_iter()).try_for_each(|(name, value)| {
            flatten(format!("{key}.{}", name.to_lowercase()), value, origin, layer)
        }),
        _ if layer.contains_key(&key) => Err(format!("{key}: is given twice")),
        _ => {
            layer.insert(key, Entry { value, origin: origin.clone() });
            Ok(())
        }
    }
}

/// The parser quotes the offending line, which may contain a secret. So only the message's first
/// line (the position) and its last (the diagnosis) are kept.
fn syntax_error(message: &str) -> String {
    let mut lines = message.lines();
    let position = lines.next().unwrap_or("not valid TOML");
    match lines.last().filter(|line| !line.contains('|')) {
        Some(diagnosis) => format!("{position}: {diagnosis}"),
        None => position.to_owned(),
    }
}

pub(super) fn variables(sources: &Sources) -> Result<Layer, String> {
    let source = Environment::with_prefix(PREFIX)
        .prefix_separator("_")
        .separator("__")
        .source(Some(sources.variables().collect()));
    let entry = |(key, value): (String, Value)| {
        let origin = Origin::Variable(variable_for(&key));
        (key, Entry { value, origin })
    };
    Ok(source.collect().map_err(|error| error.to_string())?.into_iter().map(entry).collect())
}

fn host_and_process() -> String {
    let host = ["/proc/sys/kernel/hostname", "/etc/hostname"]
        .iter()
        .find_map(|path| read_text(Path::new(path)).ok());
    format!("{}/{}", host.as_deref().map_or("unnamed-host", str::trim), std::process::id())
}
