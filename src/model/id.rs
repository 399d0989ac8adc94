//! Identifiers, each its own type so that one cannot stand in for another.

use std::borrow::Borrow;
use std::fmt;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize, Serializer};
use uuid::Uuid;

static UUID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(GroupId::PATTERN).expect("a constant pattern"));

/// An `executions_id`. Records may carry any text, but only a lower-case UUID owns resources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupId(Arc<str>);

impl GroupId {
    pub const LEN: usize = 36;
    pub const PATTERN: &str = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";

    /// The run of a record, whatever its text.
    pub fn of_record(text: &str) -> Self {
        Self(text.into())
    }

    /// The run that `text` names, if all of it is a lower-case UUID.
    pub fn parse(text: &str) -> Option<Self> {
        is_uuid(text).then(|| Self(text.into()))
    }

    /// The run that `text` names in any spelling: any case, any punctuation, or as a URN.
    pub fn however_spelt(text: &str) -> Option<Self> {
        let digits = text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        Uuid::try_parse(digits.trim_start_matches("urnuuid")).ok().map(Self::from)
    }

    /// Every run id inside `name`.
    pub fn inside(name: &str) -> impl Iterator<Item = Self> {
        UUID.find_iter(name).map(|found| Self(found.as_str().into()))
    }

    /// The id's text, without a copy of it.
    pub(super) fn shared_text(&self) -> Arc<str> {
        Arc::clone(&self.0)
    }

    /// Whether `text` could be the beginning of an id, and not all of one.
    pub fn could_start_with(text: &str) -> bool {
        (1..Self::LEN).contains(&text.len())
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
    }

    pub fn can_own_resources(&self) -> bool {
        is_uuid(&self.0)
    }

    pub fn could_name_a_namespace(&self) -> bool {
        (1..=63).contains(&self.0.len())
            && self.0.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    }
}

impl Borrow<str> for GroupId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl From<Uuid> for GroupId {
    fn from(id: Uuid) -> Self {
        Self(id.to_string().into())
    }
}

fn is_uuid(text: &str) -> bool {
    text.len() == GroupId::LEN && UUID.is_match(text)
}

/// The `_id` of the `peer` document that a booking is addressed to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PeerId(Arc<str>);

impl PeerId {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<RecordId> for PeerId {
    fn from(id: RecordId) -> Self {
        match id {
            RecordId::Text(text) => Self(text),
            RecordId::Object(_) => Self::new(&id.to_string()),
        }
    }
}

/// The name of a `[minio.NAME]` section.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct ServerName(Arc<str>);

impl ServerName {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct OrderId(Arc<str>);

impl OrderId {
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }
}

/// The id that a MinIO server gave itself when it was set up.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct DeploymentId(Arc<str>);

macro_rules! text_id {
    ($($id:ty),+) => {$(
        impl $id {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    )+};
}
text_id!(DeploymentId, GroupId, OrderId, PeerId, ServerName);

/// The `_id` of a document. The two forms stay apart because MongoDB never equates them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RecordId {
    Text(Arc<str>),
    Object([u8; 12]),
}

impl RecordId {
    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Object(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
        }
    }
}

impl Serialize for RecordId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
