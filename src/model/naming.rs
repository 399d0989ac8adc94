//! Which run a name belongs to. A name that merely contains an id is a look-alike, never a match.

use regex::Regex;

use super::GroupId;

/// A regular expression matched against a whole name, with an `id` capture.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error("is not a regular expression: {0}")]
    Syntax(#[from] regex::Error),
    #[error("has no `id` capture; write `(?<id>{})` where the run's id is", Pattern::ID)]
    NoId,
}

/// A regular expression that has to match a whole name.
#[derive(Clone, Debug)]
pub struct WholeName(Regex);

impl WholeName {
    pub fn new(pattern: &str) -> Result<Self, PatternError> {
        // Parsed alone first, or `a)|(b` would break out of the anchors.
        regex_syntax::parse(pattern).map_err(|error| regex::Error::Syntax(error.to_string()))?;
        Ok(Self(Regex::new(&format!("^(?:{pattern})$"))?))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl Pattern {
    const ID: &str = "[0-9a-f-]{36}";

    pub fn new(pattern: &str) -> Result<Self, PatternError> {
        let WholeName(regex) = WholeName::new(pattern)?;
        let has_id = regex.capture_names().any(|name| name == Some("id"));
        has_id.then_some(Self(regex)).ok_or(PatternError::NoId)
    }

    /// The pattern for names shaped like `name`, whose id is that of `group`.
    pub fn describing(name: &str, group: &GroupId) -> Option<String> {
        let (before, after) = name.split_once(group.as_str())?;
        let literal = |text| regex::escape(text).replace("\\-", "-");
        Some(format!("{}(?<id>{}){}", literal(before), Self::ID, literal(after)))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn owner(&self, name: &str) -> Option<GroupId> {
        GroupId::parse(self.0.captures(name)?.name("id")?.as_str())
    }
}

#[derive(Clone, Debug)]
pub struct Naming {
    pub bucket: Pattern,
    pub volume: Pattern,
}

impl Naming {
    pub const DEFAULT_BUCKET: &str = "(?<id>[0-9a-f-]{36})";
    pub const DEFAULT_VOLUME: &str = ".*(?<id>[0-9a-f-]{36})";
}

/// How something relates to the runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Attribution {
    Owned(GroupId),
    /// It mentions these runs, if any, and belongs to none.
    Mentions(Vec<GroupId>),
}

impl Attribution {
    pub fn of(name: &str, owner: Option<GroupId>) -> Self {
        owner.map_or_else(|| Self::mentions([name]), Self::Owned)
    }

    pub fn mentions<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut groups: Vec<_> = names.into_iter().flat_map(GroupId::inside).collect();
        groups.sort();
        groups.dedup();
        Self::Mentions(groups)
    }

    /// The run in a name of the form `<prefix><id>-…`.
    pub fn owner_after(prefix: &str, name: &str) -> Option<GroupId> {
        let (id, rest) = name.strip_prefix(prefix)?.split_at_checked(GroupId::LEN)?;
        GroupId::parse(id).filter(|_| rest.starts_with('-'))
    }
}
