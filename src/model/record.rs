//! One booking or execution, as OpenCloud's database has it.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use super::{PeerId, RecordId};

/// The state of a booking or an execution. Its number in the database is a setting.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Draft,
    Scheduled,
    Started,
    Failure,
    Success,
    Forgotten,
    Delayed,
    Cancelled,
    InPreparation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Waiting,
    Running,
    Closed,
}

impl State {
    pub fn phase(self) -> Phase {
        match self {
            Self::Draft | Self::Scheduled | Self::Delayed => Phase::Waiting,
            Self::Started | Self::InPreparation => Phase::Running,
            Self::Failure | Self::Success | Self::Forgotten | Self::Cancelled => Phase::Closed,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum RecordKind {
    Booking,
    Execution,
}

/// Dates are `None` when missing or before 2000, which is how Go writes a date that was never set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Booking {
    pub id: RecordId,
    pub state: State,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    pub resource_type: Option<i64>,
    pub resource_id: Option<RecordId>,
    pub destination: Option<PeerId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Execution {
    pub id: RecordId,
    pub state: State,
    pub start: Option<Timestamp>,
}

/// A document that belongs to a run but could not be understood.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unreadable {
    pub kind: RecordKind,
    pub id: String,
    pub problem: String,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} is unreadable: {}", self.kind, self.id, self.problem)
    }
}

/// What bookings and executions have in common, and what a reason quotes of either.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct RecordRef {
    pub kind: RecordKind,
    pub id: RecordId,
    pub state: State,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl fmt::Display for RecordRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} is {}", self.kind, self.id, self.state)
    }
}

impl From<&Booking> for RecordRef {
    fn from(booking: &Booking) -> Self {
        let Booking { id, state, start, end, .. } = booking;
        Self { kind: RecordKind::Booking, id: id.clone(), state: *state, start: *start, end: *end }
    }
}

impl From<&Execution> for RecordRef {
    fn from(execution: &Execution) -> Self {
        let Execution { id, state, start } = execution;
        Self {
            kind: RecordKind::Execution,
            id: id.clone(),
            state: *state,
            start: *start,
            end: None,
        }
    }
}
