//! Where settings come from, and how each source becomes a flat map of dotted keys.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use config::{Environment, FileFormat, Source, Value, ValueKind};
use regex::Regex;

const DEFAULT_FILE: &str = "/etc/oc/watchdog.toml";
const MAX_FILE_BYTES: u64 = 1 << 20;
const PREFIX: &str = "OC_WATCHDOG";
const SECTIONS: [&str; 14] = [
    "ADMIRALTY",
    "BOOKINGS",
    "HTTP",
    "JOURNAL",
    "KUBERNETES",
    "LIMITS",
    "LOG",
    "MINIO",
    "MONGO",
    "NAMING",
    "PEER",
    "RETENTION",
    "SCHEDULE",
    "SCHEMA",
];

/// What Kubernetes injects for a Service whose name starts with `oc-watchdog`.
static SERVICE_LINK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(^|_)(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)\w*)?)$")
        .expect("a constant pattern")
});

#[derive(Debug, Default)]
pub struct Sources {
    pub file: Option<PathBuf>,
    pub datacenter: Option<PathBuf>,
    pub environment: BTreeMap<String, String>,
}

pub(super) type Layer = BTreeMap<String, Value>;

impl Sources {
    /// The given files, or the usual ones, and this process's environment.
    pub fn of_process(file: Option<PathBuf>, datacenter: Option<PathBuf>) -> Self {
        let environment: BTreeMap<_, _> = std::env::vars_os()
            .map(|(name, value)| {
                (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
            })
            .collect();
        let named = environment.get("OC_WATCHDOG_CONFIG").filter(|path| !path.is_empty());
        let file = file
            .or_else(|| named.map(|path| path.trim_end().into()))
            // Where its existence cannot be told, reading it gives the error.
            .or_else(|| {
                Path::new(DEFAULT_FILE).try_exists().unwrap_or(true).then(|| DEFAULT_FILE.into())
            });
        Self { file, datacenter, environment }
    }

    pub(super) fn file_layer(&self) -> Result<Layer, String> {
        let mut layer = Layer::new();
        if let Some(path) = &self.file {
            let table =
                config::File::from_str(&read_text(path)?, FileFormat::Toml).collect().map_err(
                    |error| format!("{}: {}", path.display(), syntax_error(&error.to_string())),
                )?;
            for (key, value) in table {
                flatten(key.to_lowercase(), value, &mut layer)?;
            }
        }
        Ok(layer)
    }

    pub(super) fn environment_layer(&self) -> Result<Layer, String> {
        let ours = self.environment.iter().filter(|(name, _)| is_ours(name));
        let source = Environment::with_prefix(PREFIX)
            .prefix_separator("_")
            .separator("__")
            .source(Some(ours.map(|(name, value)| (name.clone(), value.clone())).collect()));
        Ok(source.collect().map_err(|error| error.to_string())?.into_iter().collect())
    }

    /// A relative path names a systemd credential if there is one, else a file beside the settings.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        let credentials = self.environment.get("CREDENTIALS_DIRECTORY");
        let credential = credentials.map(|directory| Path::new(directory).join(path));
        let beside = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        credential.filter(|path| path.exists()).unwrap_or_else(|| beside.join(path))
    }
}

pub(super) fn variable_for(key: &str) -> String {
    format!("{PREFIX}_{}", key.replace('.', "__").to_uppercase())
}

fn is_ours(variable: &str) -> bool {
    let upper = variable.to_uppercase();
    let Some(name) = upper.strip_prefix(PREFIX).and_then(|name| name.strip_prefix('_')) else {
        return false;
    };
    let section = name.split('_').next().unwrap_or(name);
    name.contains("__") || (SECTIONS.contains(&section) && !SERVICE_LINK.is_match(name))
}

fn flatten(key: String, value: Value, layer: &mut Layer) -> Result<(), String> {
    match value.kind {
        ValueKind::Table(table) => (table.into_iter()).try_for_each(|(name, value)| {
            flatten(format!("{key}.{}", name.to_lowercase()), value, layer)
        }),
        _ if layer.contains_key(&key) => Err(format!("{key}: is given twice")),
        _ => {
            layer.insert(key, value);
            Ok(())
        }
    }
}

/// The parser quotes the offending line, which may hold a secret, so only its first line (the
/// position) and its last (the diagnosis) are kept.
fn syntax_error(message: &str) -> String {
    let mut lines = message.lines();
    let position = lines.next().unwrap_or("not valid TOML");
    match lines.last().filter(|line| !line.contains('|')) {
        Some(diagnosis) => format!("{position}: {diagnosis}"),
        None => position.to_owned(),
    }
}

/// A small UTF-8 file, without its byte order mark.
pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("{} is larger than the limit of 1 MiB", path.display()));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| format!("{} is not UTF-8; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
