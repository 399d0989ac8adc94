//! The narrowest MinIO policy that covers the buckets of a `naming.bucket` pattern.
//!
//! In a policy `?` is any one character and `*` any sequence of them, `/` included. So a `*` in a
//! bucket's place also matches the keys in other buckets, and is used only where the pattern has no
//! bound.

use regex_syntax::hir::{Hir, HirKind, Repetition};
use serde_json::Value;

use crate::model::Pattern;

const SHIPPED: &str = include_str!("../../deploy/minio-policy.json");
const ANY_ID: &str = "????????-????-????-????-????????????";
const LONGEST_NAME: u32 = 63;
/// MinIO limits a policy's size.
const MAX_WILDCARDS: usize = 32;

/// Wildcards that between them match every name that a pattern does.
#[derive(Debug, PartialEq, Eq)]
pub struct BucketNames(Vec<String>);

impl BucketNames {
    pub fn of(pattern: &Pattern) -> Self {
        let parsed = regex_syntax::parse(pattern.as_str()).expect("the pattern has been compiled");
        let mut names = wildcards(&parsed);
        names.sort();
        names.dedup();
        Self(names)
    }

    /// `deploy/minio-policy.json`, for these names.
    pub fn policy(&self) -> Value {
        let arns = |name| [format!("arn:aws:s3:::{name}"), format!("arn:aws:s3:::{name}/*")];
        let mut policy: Value = serde_json::from_str(SHIPPED).expect("the shipped policy is JSON");
        policy["Statement"][1]["Resource"] = self.0.iter().flat_map(arns).collect();
        policy
    }

    /// A name of each shape.
    pub(super) fn examples(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|name| name.replace('?', "0").replace('*', ""))
    }

    pub(super) fn are_the_default(&self) -> bool {
        self.0 == [ANY_ID]
    }

    /// Whether even the narrowest policy reaches into buckets of any name.
    pub(super) fn may_begin_with_anything(&self) -> bool {
        self.0.iter().any(|name| name.trim_start_matches('?').starts_with('*'))
    }
}

fn wildcards(pattern: &Hir) -> Vec<String> {
    let all = match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![String::new()],
        HirKind::Literal(literal) => vec![String::from_utf8_lossy(&literal.0).into_owned()],
        HirKind::Class(_) => vec!["?".to_owned()],
        HirKind::Capture(group) if group.name.as_deref() == Some("id") => vec![ANY_ID.to_owned()],
        HirKind::Capture(group) => wildcards(&group.sub),
        HirKind::Alternation(choices) => choices.iter().flat_map(wildcards).collect(),
        HirKind::Concat(parts) => in_sequence(parts.iter().map(wildcards)),
        HirKind::Repetition(Repetition { min, max, sub, .. }) => {
            let once = wildcards(sub);
            let times = |count| in_sequence((0..count).map(|_| once.clone()));
            match max.filter(|max| *max <= LONGEST_NAME) {
                Some(max) => (*min..=max).flat_map(times).collect(),
                None => in_sequence([times(LONGEST_NAME.min(*min)), anything()]),
            }
        }
    };
    if all.len() > MAX_WILDCARDS { anything() } else { all }
}

/// A part that would make for too many combinations becomes `*`.
fn in_sequence(parts: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    parts.into_iter().fold(vec![String::new()], |heads, tails| {
        let tails = if heads.len() * tails.len() > MAX_WILDCARDS { anything() } else { tails };
        let joined =
            |head| tails.iter().map(move |tail| format!("{head}{tail}").replace("**", "*"));
        heads.iter().flat_map(joined).collect()
    })
}

fn anything() -> Vec<String> {
    vec!["*".to_owned()]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Naming;

    fn names(pattern: &str) -> BucketNames {
        BucketNames::of(&Pattern::new(&pattern.replace("ID", Naming::DEFAULT_BUCKET)).unwrap())
    }

    #[test]
    fn the_shipped_policy_is_the_one_for_the_default_names() {
        assert_eq!(names("ID").policy(), serde_json::from_str::<Value>(SHIPPED).unwrap());
    }

    #[test]
    fn a_star_stands_only_for_what_has_no_bound() {
        for (pattern, expected) in [
            ("^run-ID$", &["run-ID"][..]),
            (r"oc\.ID-(in|out)", &["oc.ID-in", "oc.ID-out"]),
            ("(tmp-)?ID", &["ID", "tmp-ID"]),
            (r"ID-\d{1,2}", &["ID-?", "ID-??"]),
            ("ID-[a-z]+", &["ID-?*"]),
            (".*ID", &["*ID"]),
            ("ID-.{0,40}", &["ID-*"]),
        ] {
            let found: Vec<_> = names(pattern).0.iter().map(|n| n.replace(ANY_ID, "ID")).collect();
            assert_eq!(found, expected, "{pattern}");
        }
    }
}
