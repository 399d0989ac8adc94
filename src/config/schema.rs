//! How OpenCloud lays out its database. It changes between versions, so all of it is settings.

use serde::Deserialize;
use strum::IntoEnumIterator;

use super::forms::read;
use crate::model::State;

#[derive(Clone, Debug, Deserialize)]
pub struct Schema {
    #[serde(deserialize_with = "read::identifier")]
    pub bookings: String,
    /// `None` on a peer that has no executions.
    #[serde(deserialize_with = "read::identifier_or_none")]
    pub executions: Option<String>,
    #[serde(deserialize_with = "read::identifier")]
    pub peers: String,
    #[serde(deserialize_with = "read::identifiers")]
    pub storage: Vec<String>,
    #[serde(deserialize_with = "read::integers")]
    pub storage_types: Vec<i64>,
    #[serde(deserialize_with = "read::integer")]
    pub self_relation: i64,
    pub fields: Fields,
    states: States,
}

/// Each may be a dotted path into an embedded document.
#[derive(Clone, Debug, Deserialize)]
pub struct Fields {
    #[serde(deserialize_with = "read::identifier")]
    pub state: String,
    #[serde(deserialize_with = "read::identifier")]
    pub executions_id: String,
    #[serde(deserialize_with = "read::identifier")]
    pub expected_start_date: String,
    #[serde(deserialize_with = "read::identifier")]
    pub expected_end_date: String,
    #[serde(deserialize_with = "read::identifier")]
    pub resource_type: String,
    #[serde(deserialize_with = "read::identifier")]
    pub resource_id: String,
    #[serde(deserialize_with = "read::identifier")]
    pub dest_peer_id: String,
    #[serde(deserialize_with = "read::identifier")]
    pub execution_date: String,
    #[serde(deserialize_with = "read::identifier")]
    pub relation: String,
    #[serde(deserialize_with = "read::identifier")]
    pub workflow_name: String,
    #[serde(deserialize_with = "read::identifier")]
    pub creator: String,
}

#[derive(Clone, Debug, Deserialize)]
struct States {
    #[serde(deserialize_with = "read::integer")]
    draft: i64,
    #[serde(deserialize_with = "read::integer")]
    scheduled: i64,
    #[serde(deserialize_with = "read::integer")]
    started: i64,
    #[serde(deserialize_with = "read::integer")]
    failure: i64,
    #[serde(deserialize_with = "read::integer")]
    success: i64,
    #[serde(deserialize_with = "read::integer")]
    forgotten: i64,
    #[serde(deserialize_with = "read::integer")]
    delayed: i64,
    #[serde(deserialize_with = "read::integer")]
    cancelled: i64,
    #[serde(deserialize_with = "read::integer")]
    in_preparation: i64,
}

impl Schema {
    pub fn state(&self, number: i64) -> Option<State> {
        State::iter().find(|state| self.number(*state) == number)
    }

    pub fn number(&self, state: State) -> i64 {
        match state {
            State::Draft => self.states.draft,
            State::Scheduled => self.states.scheduled,
            State::Started => self.states.started,
            State::Failure => self.states.failure,
            State::Success => self.states.success,
            State::Forgotten => self.states.forgotten,
            State::Delayed => self.states.delayed,
            State::Cancelled => self.states.cancelled,
            State::InPreparation => self.states.in_preparation,
        }
    }

    /// The key of each state that has an earlier state's number, with what is wrong.
    pub(super) fn clashes(&self) -> impl Iterator<Item = (String, String)> {
        State::iter().filter_map(|state| {
            let number = self.number(state);
            let other = self.state(number).filter(|other| *other != state)?;
            let key = format!("schema.states.{}", state.to_string().to_lowercase());
            Some((key, format!("{number} is also the number of {other}")))
        })
    }
}
