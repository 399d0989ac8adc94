//! Raw documents into records. A field of the wrong type makes the record unreadable; it is never
//! taken for a missing one.

use jiff::Timestamp;
use mongodb::bson::oid::ObjectId;
use mongodb::bson::raw::RawElement;
use mongodb::bson::{self, Bson, RawBsonRef, RawDocument};
use uuid::Uuid;

use super::from_date;
use crate::config::Schema;
use crate::model::text::shortened;
use crate::model::{
    Booking, Execution, GroupId, Labels, PeerId, PeerName, RecordId, RecordKind, Records, State,
    Unreadable,
};

/// 1 January 2000. Go writes a date that was never set as the year 1, or as 1970.
const EARLIEST_DATE: Timestamp = Timestamp::constant(946_684_800, 0);

/// In bytes. Ids are quoted in queries and in the journal, where one of any length could stop a scan.
pub(super) const LONGEST_ID: usize = 1024;

type Decoded<T> = Result<T, String>;

/// A document whose fields have been located, since a raw one is walked again for every lookup.
pub(super) struct Row<'a>(bson::error::Result<Vec<RawElement<'a>>>);

impl<'a> From<&'a RawDocument> for Row<'a> {
    fn from(document: &'a RawDocument) -> Self {
        Self(document.iter_elements().collect())
    }
}

impl<'a> Row<'a> {
    fn get(&self, name: &str) -> bson::error::Result<Option<RawBsonRef<'a>>> {
        let mut elements = self.0.as_ref().map_err(Clone::clone)?.iter();
        elements.find(|element| element.key().as_str() == name).map(RawElement::value).transpose()
    }
}

/// Adds the document to `records`, as a record or as an unreadable one.
pub(super) fn add(records: &mut Records, kind: RecordKind, document: &Row<'_>, schema: &Schema) {
    let start = group_text(document, schema).and_then(|_| match kind {
        RecordKind::Booking => {
            booking(document, schema).map(|booking| push(&mut records.bookings, booking).start)
        }
        RecordKind::Execution => execution(document, schema)
            .map(|execution| push(&mut records.executions, execution).start),
    });
    match start {
        Ok(start) => records.labels.learn(Labels {
            creator_name: PeerName::None,
            source: Some((kind, start)),
            workflow: label(document, &schema.fields.workflow_name),
            creator: label(document, &schema.fields.creator),
        }),
        Err(problem) => records.unreadable.push(unreadable(kind, document, problem)),
    }
}

/// No verdict depends on a label, so one that is not text is simply blank.
pub(super) fn label(document: &Row<'_>, path: &str) -> Option<String> {
    let text = field(document, path).ok()??.as_str().filter(|text| !text.is_empty())?;
    Some(shortened(text, 200).into_owned())
}

/// Most runs have a record or two, and a vector's first growth would make room for four.
fn push<T>(records: &mut Vec<T>, record: T) -> &T {
    if records.is_empty() {
        records.reserve_exact(1);
    }
    records.push_mut(record)
}

pub(super) fn unreadable(kind: RecordKind, document: &Row<'_>, problem: String) -> Unreadable {
    let id = match (id(document), field(document, "_id")) {
        (Ok(id), _) => id.to_string(),
        (_, Ok(Some(other))) => {
            Bson::try_from(other).map_or_else(|_| "?".to_owned(), |id| id.to_string())
        }
        _ => "?".to_owned(),
    };
    Unreadable { kind, id: shortened(&id, LONGEST_ID / 4).into_owned(), problem }
}

pub(super) fn group(document: &Row<'_>, schema: &Schema) -> Decoded<GroupId> {
    group_text(document, schema).map(GroupId::of_record)
}

/// The runs that the document names in any spelling: as text, as a binary UUID in any of the
/// drivers' byte orders, or inside a list or a document.
pub(super) fn groups_however_spelt(document: &Row<'_>, schema: &Schema) -> Vec<GroupId> {
    let mut values = Vec::from_iter(field(document, &schema.fields.executions_id).ok().flatten());
    let mut groups = Vec::new();
    while let Some(value) = values.pop() {
        match value {
            RawBsonRef::String(text) | RawBsonRef::Symbol(text) => {
                groups.extend(GroupId::however_spelt(text))
            }
            RawBsonRef::Binary(binary) => match Uuid::from_slice(binary.bytes) {
                Ok(id) => {
                    let (high, low) = id.as_u64_pair();
                    let of_java = Uuid::from_u64_pair(high.swap_bytes(), low.swap_bytes());
                    groups.extend(
                        [id, Uuid::from_bytes_le(id.into_bytes()), of_java].map(GroupId::from),
                    );
                }
                Err(_) => groups
                    .extend(str::from_utf8(binary.bytes).ok().and_then(GroupId::however_spelt)),
            },
            RawBsonRef::Array(items) => values.extend(items.into_iter().flatten()),
            RawBsonRef::Document(fields) => {
                values.extend(fields.iter().flatten().map(|(_, value)| value))
            }
            _ => {}
        }
    }
    groups
}

fn group_text<'a>(document: &Row<'a>, schema: &Schema) -> Decoded<&'a str> {
    let path = &schema.fields.executions_id;
    match field(document, path)? {
        None | Some(RawBsonRef::String("")) => Err(format!("it has no {path}")),
        Some(RawBsonRef::String(id) | RawBsonRef::Symbol(id)) => within_limit(path, id),
        Some(other) => Err(wrong_type(path, other, "text")),
    }
}

/// The runs that a query by id would find the document under. MongoDB looks inside arrays, so a
/// document with an array of ids has to protect each of those runs.
pub(super) fn groups(document: &Row<'_>, schema: &Schema) -> Vec<GroupId> {
    match field(document, &schema.fields.executions_id) {
        Ok(Some(RawBsonRef::Array(ids))) => {
            ids.into_iter().filter_map(|id| id.ok()?.as_str().map(GroupId::of_record)).collect()
        }
        _ => group(document, schema).into_iter().collect(),
    }
}

fn booking(document: &Row<'_>, schema: &Schema) -> Decoded<Booking> {
    let fields = &schema.fields;
    Ok(Booking {
        id: id(document)?,
        state: state(document, schema)?,
        start: date(document, &fields.expected_start_date)?,
        end: date(document, &fields.expected_end_date)?,
        resource_type: integer(document, &fields.resource_type)?,
        resource_id: reference(document, &fields.resource_id)?,
        destination: reference(document, &fields.dest_peer_id)?.map(PeerId::from),
    })
}

fn execution(document: &Row<'_>, schema: &Schema) -> Decoded<Execution> {
    Ok(Execution {
        id: id(document)?,
        state: state(document, schema)?,
        start: date(document, &schema.fields.execution_date)?,
    })
}

pub(super) fn id(document: &Row<'_>) -> Decoded<RecordId> {
    reference(document, "_id")?.ok_or_else(|| "it has no _id".to_owned())
}

/// Go omits zero values, so a missing state is the one numbered zero.
pub(super) fn state(document: &Row<'_>, schema: &Schema) -> Decoded<State> {
    let number = integer(document, &schema.fields.state)?.unwrap_or(0);
    schema
        .state(number)
        .ok_or_else(|| format!("{} is {number}, which is not a known state", schema.fields.state))
}

pub(super) fn integer(document: &Row<'_>, path: &str) -> Decoded<Option<i64>> {
    match field(document, path)? {
        None => Ok(None),
        Some(RawBsonRef::Int32(number)) => Ok(Some(number.into())),
        Some(RawBsonRef::Int64(number)) => Ok(Some(number)),
        Some(RawBsonRef::Double(number)) if number as i64 as f64 == number => {
            Ok(Some(number as i64))
        }
        Some(other) => Err(wrong_type(path, other, "a whole number")),
    }
}

fn date(document: &Row<'_>, path: &str) -> Decoded<Option<Timestamp>> {
    match field(document, path)? {
        None => Ok(None),
        Some(RawBsonRef::DateTime(date)) => {
            Ok(Some(from_date(date)).filter(|time| *time >= EARLIEST_DATE))
        }
        Some(other) => Err(wrong_type(path, other, "a date")),
    }
}

fn reference(document: &Row<'_>, path: &str) -> Decoded<Option<RecordId>> {
    match field(document, path)? {
        None => Ok(None),
        Some(RawBsonRef::String(text)) => Ok(Some(RecordId::text(within_limit(path, text)?))),
        Some(RawBsonRef::ObjectId(id)) => Ok(Some(RecordId::Object(id.bytes()))),
        Some(other) => Err(wrong_type(path, other, "text or an ObjectId")),
    }
}

fn within_limit<'a>(path: &str, id: &'a str) -> Decoded<&'a str> {
    match id.len() <= LONGEST_ID {
        true => Ok(id),
        false => Err(format!("{path} is longer than the limit of {LONGEST_ID} bytes")),
    }
}

pub(super) fn encode(id: &RecordId) -> Bson {
    match id {
        RecordId::Text(text) => Bson::String(text.to_string()),
        RecordId::Object(bytes) => Bson::ObjectId(ObjectId::from_bytes(*bytes)),
    }
}

/// The value at a dotted path. Null is the same as missing.
pub(super) fn field<'a>(document: &Row<'a>, path: &str) -> Decoded<Option<RawBsonRef<'a>>> {
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    match (document.get(name).map_err(|error| format!("{name} is corrupt: {error}"))?, rest) {
        (None | Some(RawBsonRef::Null), _) => Ok(None),
        (Some(value), None) => Ok(Some(value)),
        (Some(RawBsonRef::Document(inner)), Some(rest)) => field(&inner.into(), rest),
        (Some(other), Some(_)) => Err(wrong_type(name, other, "a document")),
    }
}

fn wrong_type(path: &str, found: RawBsonRef<'_>, expected: &str) -> String {
    format!("{path} is of type {:?}, not {expected}", found.element_type())
}
