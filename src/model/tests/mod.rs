//! Parsing, attribution and wording of the plain data.

mod ids;
mod journal;
mod marker;
mod naming;
mod record;
mod resource;
mod text;

use jiff::Timestamp;

use super::*;

const ID: &str = "0a1b2c3d-0000-4000-8000-00000000000a";
const OTHER_ID: &str = "0a1b2c3d-0000-4000-8000-00000000000b";

fn group() -> GroupId {
    GroupId::of_record(ID)
}

fn other_group() -> GroupId {
    GroupId::of_record(OTHER_ID)
}

fn timestamp(text: &str) -> Timestamp {
    text.parse().expect("a timestamp")
}

fn resource_id(kind: Kind, name: &str, location: Option<&str>, uid: Option<&str>) -> ResourceId {
    let (location, uid) = (location.map(str::to_owned), uid.map(str::to_owned));
    ResourceId { kind, name: name.to_owned(), location, uid }
}
