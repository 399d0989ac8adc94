//! Finds every unknown key and every wrong value. Serde stops at its first error, so each key is
//! read on its own.

use std::collections::BTreeSet;

use config::ConfigError;

use super::document::{Document, MINIO_WITHOUT_DEFAULT, RULE_KEYS, WITHOUT_DEFAULT};
use super::layers::{self, Entry, Layer, Origin, RULES, SERVERS};
use super::sources::variable_for;
use crate::model::text::shortened;

/// The parts of the longest key. It bounds the recursion that outside text can cause.
const DEEPEST: usize = 4;

/// What people expect to be a setting although it is none, and what to use instead.
const NOT_SETTINGS: [(&str, &str); 6] = [
    ("apply", "`scan --apply`"),
    ("config", "OC_WATCHDOG_CONFIG"),
    ("config_file", "OC_WATCHDOG_CONFIG"),
    ("datacenter_config", "`--datacenter-config`"),
    ("dry_run", "`run --dry-run`"),
    ("http.port", "the setting http.listen"),
];

#[derive(Default)]
pub(super) struct Checked {
    pub valid: Layer,
    /// A message for each key that is no setting.
    pub unknown: Vec<String>,
    /// Each setting whose value is wrong, with the message.
    pub wrong: Vec<(String, String)>,
}

enum Fault {
    Unknown,
    Wrong(String),
}

pub(super) fn check(given: Layer) -> Checked {
    let known = known_keys(&given);
    let mut checked = Checked::default();
    for (key, entry) in given {
        match fault(&key, &entry, &known) {
            None => drop(checked.valid.insert(key, entry)),
            Some(Fault::Unknown) => checked.unknown.push(unknown(&key, &entry.origin, &known)),
            Some(Fault::Wrong(problem)) => {
                let message = complaint(&key, Some(&entry), &problem);
                checked.wrong.push((key, message));
            }
        }
    }
    checked
}

/// `problem` completes a sentence that starts with the key.
pub(super) fn complaint(key: &str, entry: Option<&Entry>, problem: &str) -> String {
    match entry.map(|entry| &entry.origin) {
        Some(Origin::Variable(name)) => format!("{key} (from {name}): {problem}"),
        _ => format!("{key}: {problem}"),
    }
}

fn fault(key: &str, entry: &Entry, known: &BTreeSet<String>) -> Option<Fault> {
    // Serde's own message for a value in place of a section would quote it, secret or not.
    if is_section(key, known) || key.split('.').count() > DEEPEST {
        return Some(Fault::Unknown);
    }
    let mut ignored = false;
    let alone = layers::nested([(key, &entry.value)]);
    match serde_ignored::deserialize::<_, _, Document>(alone, |_| ignored = true) {
        _ if ignored => Some(Fault::Unknown),
        // With one key given, the others are missing.
        Ok(_) | Err(ConfigError::NotFound(_)) => None,
        Err(ConfigError::At { error, key: Some(at), .. }) if at == key => {
            Some(Fault::Wrong(error.to_string()))
        }
        // The key continues past a setting, as in `retention.bucket.days`.
        Err(_) => Some(Fault::Unknown),
    }
}

fn is_section(key: &str, known: &BTreeSet<String>) -> bool {
    let is_named = |prefix| key.strip_prefix(prefix).is_some_and(|name| !name.contains('.'));
    let inside = format!("{key}.");
    let first_after = known.range(inside.clone()..).next();
    is_named(SERVERS) || is_named(RULES) || first_after.is_some_and(|it| it.starts_with(&inside))
}

/// Every setting of a site with the MinIO servers and the retention rules in `layer`. Where it has
/// none there is an example, so that a section without a name is answered with the right form.
pub(super) fn known_keys(layer: &Layer) -> BTreeSet<String> {
    let [servers, rules] = [(SERVERS, "main"), (RULES, "climate")].map(|(prefix, example)| {
        let names = layers::sections(layer, prefix);
        if names.is_empty() { [example.to_owned()].into() } else { names }
    });
    let of_rule = |name| RULE_KEYS.map(|key| format!("{RULES}{name}.{key}"));
    let of_server = |name| MINIO_WITHOUT_DEFAULT.map(|key| format!("minio.{name}.{key}"));
    (layers::over_defaults(Layer::new(), &servers).into_keys())
        .chain(WITHOUT_DEFAULT.map(str::to_owned))
        .chain(servers.iter().flat_map(of_server))
        .chain(rules.iter().flat_map(of_rule))
        .collect()
}

fn unknown(key: &str, origin: &Origin, known: &BTreeSet<String>) -> String {
    let spell = |key: &str| match origin {
        Origin::Variable(_) => variable_for(key),
        _ => key.to_owned(),
    };
    let settings = known.iter().map(|known| (&**known, format!("did you mean {}?", spell(known))));
    let flags = NOT_SETTINGS.map(|(name, instead)| (name, format!("use {instead}")));
    let typed = shortened(key, 100);
    let nearest = settings.chain(flags).min_by_key(|(known, _)| distance(&typed, known));
    format!("{}: is not a setting; {}", spell(key), nearest.unwrap_or_default().1)
}

/// A right name in the wrong section counts as nearer than its spelling alone would make it, and
/// so does a section's own setting where the section was given a value.
fn distance(typed: &str, known: &str) -> (usize, usize) {
    let edits = strsim::damerau_levenshtein(typed, known);
    let related = typed.rsplit('.').next() == known.rsplit('.').next()
        || known.strip_prefix(typed).is_some_and(|rest| rest.starts_with('.'));
    (if related { edits.min(3) } else { edits }, edits)
}
