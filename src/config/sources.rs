//! Where settings come from: which files, and which variables.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

const DEFAULT_FILE: &str = "/etc/oc/watchdog.toml";
pub(super) const PREFIX: &str = "OC_WATCHDOG";
const FILE_VARIABLE: &str = "OC_WATCHDOG_CONFIG";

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

impl Sources {
    /// The given files, or the usual ones, and this process's environment.
    pub fn of_process(file: Option<PathBuf>, datacenter: Option<PathBuf>) -> Self {
        let environment: BTreeMap<_, _> = std::env::vars_os()
            .map(|(name, value)| {
                (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
            })
            .collect();
        let named = environment.get(FILE_VARIABLE).filter(|path| !path.is_empty());
        let file = file
            .or_else(|| named.map(|path| path.trim_end().into()))
            // If it is unknown whether the file exists, reading it gives the error.
            .or_else(|| {
                Path::new(DEFAULT_FILE).try_exists().unwrap_or(true).then(|| DEFAULT_FILE.into())
            });
        Self { file, datacenter, environment }
    }

    /// The variables that must each be a setting.
    pub(super) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        self.environment.clone().into_iter().filter(|(name, _)| claims_to_be_a_setting(name))
    }

    /// A relative path names a systemd credential if there is one, else a file beside the settings.
    /// A command that is run by hand has no credentials, so it also looks where the unit loads them
    /// from: in `watchdog/` beside `watchdog.toml`.
    pub(super) fn resolve(&self, path: &str) -> PathBuf {
        let credentials = self.environment.get("CREDENTIALS_DIRECTORY");
        let credential = credentials.map(|directory| Path::new(directory).join(path));
        let beside = self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let private = self.file.as_ref().map(|file| file.with_extension(""));
        let private = private.filter(|it| credentials.is_none() && it.is_dir());
        // Where its existence cannot be told, reading it gives the error.
        let private = private.map(|it| it.join(path)).filter(|it| it.try_exists().unwrap_or(true));
        let existing = credential.into_iter().chain([beside.join(path)]).find(|it| it.exists());
        existing.or(private).unwrap_or_else(|| beside.join(path))
    }
}

pub(super) fn variable_for(key: &str) -> String {
    format!("{PREFIX}_{}", key.replace('.', "__").to_uppercase())
}

fn claims_to_be_a_setting(variable: &str) -> bool {
    let upper = variable.to_uppercase();
    let name = upper.strip_prefix(PREFIX).and_then(|name| name.strip_prefix('_'));
    let is_service_link = |name: &str| !name.contains("__") && SERVICE_LINK.is_match(name);
    variable != FILE_VARIABLE && name.is_some_and(|name| !is_service_link(name))
}

/// A settings file, or one that a setting names.
pub fn read_text(path: &Path) -> Result<String, String> {
    read_text_within(path, 1 << 20)
}

/// A UTF-8 file of at most `limit` bytes, without its byte order mark.
pub fn read_text_within(path: &Path, limit: u64) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    if bytes.len() as u64 > limit {
        return Err(format!("{} is larger than the limit of {} MiB", path.display(), limit >> 20));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| format!("{} is not UTF-8; save it as UTF-8", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
