//! Reads typed values by key, and collects every problem so that one run reports them all.

use std::collections::BTreeSet;
use std::path::PathBuf;

use config::{Value, ValueKind};

use super::sources::{Layer, variable_for};
use super::{Error, Secret, Sources};

pub(super) struct Keys<'a> {
    sources: &'a Sources,
    file: Layer,
    environment: Layer,
    known: BTreeSet<String>,
    problems: Vec<String>,
}

impl<'a> Keys<'a> {
    pub fn new(sources: &'a Sources) -> Result<Self, Error> {
        let (file, environment) = (sources.file_layer()?, sources.environment_layer()?);
        Ok(Self { sources, file, environment, known: BTreeSet::new(), problems: Vec::new() })
    }

    /// The value of `key`, if it is given and valid.
    pub fn optional<T>(
        &mut self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        let parsed = scalar(&self.raw(key)?).and_then(|text| parse(&text));
        self.accept(key, parsed)
    }

    /// The value of `key`, or the default, written as it would be in the file.
    pub fn or<T>(
        &mut self,
        key: &str,
        default: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> T {
        self.optional(key, &parse).unwrap_or_else(|| parse(default).expect("defaults are valid"))
    }

    /// An array, or in a variable a comma-separated list.
    pub fn list<T>(
        &mut self,
        key: &str,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Option<Vec<T>> {
        let value = self.raw(key)?;
        let items: Result<Vec<_>, _> = match &value.kind {
            ValueKind::Array(items) => items.iter().map(scalar).collect(),
            _ => scalar(&value).map(|text| {
                text.split_terminator(',').map(|item| item.trim().to_owned()).collect()
            }),
        };
        self.accept(key, items.and_then(|items| items.iter().map(|item| parse(item)).collect()))
    }

    pub fn path(&mut self, key: &str) -> Option<PathBuf> {
        let sources = self.sources;
        self.optional(key, |path| super::value::word(path).map(|path| sources.resolve(&path)))
    }

    /// `key` itself or `key_file`. A variable in either form overrides the file in both.
    pub fn secret(&mut self, key: &str) -> Option<Secret> {
        let file_key = format!("{key}_file");
        if self.environment.contains_key(key) || self.environment.contains_key(&file_key) {
            self.file.retain(|name, _| name != key && *name != file_key);
        }
        // TOML would read an unquoted `1_000` or `0x1f` as another string than was meant.
        if self.file.get(key).is_some_and(|value| !matches!(value.kind, ValueKind::String(_))) {
            self.problem(key, "must be in quotes");
        }
        match (self.optional(key, super::value::word), self.path(&file_key)) {
            (Some(_), Some(_)) => {
                self.accept(key, Err(format!("give either it or {file_key}, not both")))
            }
            (Some(value), None) => Some(Secret::Inline(value.into())),
            (None, Some(path)) => {
                let secret = Secret::File(path);
                self.accept(&file_key, secret.read().map(|_| secret))
            }
            (None, None) => None,
        }
    }

    /// Reports `key` as missing, unless it is absent because it was wrong.
    pub fn required<T>(&mut self, key: &str, value: Option<T>) -> Option<T> {
        if value.is_none() && !self.problems.iter().any(|problem| problem.starts_with(key)) {
            self.problem(
                key,
                &format!("is required; set it in the settings file or as {}", variable_for(key)),
            );
        }
        value
    }

    /// The names of the tables under `section`.
    pub fn tables(&self, section: &str) -> BTreeSet<String> {
        (self.file.keys().chain(self.environment.keys()))
            .filter_map(|key| {
                Some(key.strip_prefix(section)?.strip_prefix('.')?.split_once('.')?.0.to_owned())
            })
            .collect()
    }

    /// Makes `key` a candidate for suggestions without reading it.
    pub fn mention(&mut self, key: String) {
        self.known.insert(key);
    }

    pub fn problem(&mut self, key: &str, problem: &str) {
        self.problems.push(match self.environment.contains_key(key) {
            true => format!("{key} (from {}): {problem}", variable_for(key)),
            false => format!("{key}: {problem}"),
        });
    }

    /// Unknown keys come first, since one often explains a missing key.
    pub fn finish(self) -> Result<(), Error> {
        let unknown = |layer: &Layer, spell: fn(&str) -> String| -> Vec<String> {
            (layer.keys().filter(|key| !self.known.contains(*key)))
                .map(|key| {
                    format!(
                        "{}: is not a setting; did you mean {}?",
                        spell(key),
                        spell(self.nearest(key))
                    )
                })
                .collect()
        };
        let mut problems = unknown(&self.file, str::to_owned);
        problems.extend(unknown(&self.environment, variable_for));
        problems.extend(self.problems);
        if problems.is_empty() { Ok(()) } else { Err(Error(problems)) }
    }

    /// A right name in the wrong section counts as nearer than its spelling alone would make it.
    fn nearest(&self, key: &str) -> &str {
        let key = crate::model::text::shortened(key, 100);
        let leaf = key.rsplit('.').next();
        let distance = |known: &&String| match strsim::damerau_levenshtein(&key, known) {
            edits if known.rsplit('.').next() == leaf => (edits.min(3), edits),
            edits => (edits, edits),
        };
        self.known.iter().min_by_key(distance).map_or("", String::as_str)
    }

    fn raw(&mut self, key: &str) -> Option<Value> {
        self.known.insert(key.to_owned());
        self.environment.get(key).or_else(|| self.file.get(key)).cloned()
    }

    fn accept<T>(&mut self, key: &str, parsed: Result<T, String>) -> Option<T> {
        parsed.map_err(|problem| self.problem(key, &problem)).ok()
    }
}

fn scalar(value: &Value) -> Result<String, String> {
    match &value.kind {
        ValueKind::Array(_) | ValueKind::Table(_) | ValueKind::Nil => {
            Err("must be a single value".to_owned())
        }
        single => Ok(single.to_string().trim().to_owned()),
    }
}
