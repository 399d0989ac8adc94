//! How OpenCloud lays out its database. It changes between versions, so all of it is settings.

use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::keys::Keys;
use super::value::{integer, word};
use crate::model::State;

#[derive(Clone, Debug)]
pub struct Schema {
    pub bookings: String,
    /// `None` on a peer that has no executions.
    pub executions: Option<String>,
    pub peers: String,
    pub storage: Vec<String>,
    pub storage_types: Vec<i64>,
    pub self_relation: i64,
    pub fields: Fields,
    states: BTreeMap<i64, State>,
}

/// Each may be a dotted path into an embedded document.
#[derive(Clone, Debug)]
pub struct Fields {
    pub state: String,
    pub executions_id: String,
    pub expected_start_date: String,
    pub expected_end_date: String,
    pub resource_type: String,
    pub resource_id: String,
    pub dest_peer_id: String,
    pub execution_date: String,
    pub relation: String,
}

impl Schema {
    pub(super) fn read(keys: &mut Keys<'_>) -> Self {
        let mut field = |name| keys.or(&format!("schema.fields.{name}"), name, identifier);
        let fields = Fields {
            state: field("state"),
            executions_id: field("executions_id"),
            expected_start_date: field("expected_start_date"),
            expected_end_date: field("expected_end_date"),
            resource_type: field("resource_type"),
            resource_id: field("resource_id"),
            dest_peer_id: field("dest_peer_id"),
            execution_date: field("execution_date"),
            relation: field("relation"),
        };
        let optional_name = |name: &str| (!name.is_empty()).then(|| identifier(name)).transpose();
        let storage = keys.list("schema.storage", identifier);
        Self {
            bookings: keys.or("schema.bookings", "booking", identifier),
            executions: keys.or("schema.executions", "workflow_execution", optional_name),
            peers: keys.or("schema.peers", "peer", identifier),
            storage: storage
                .unwrap_or_else(|| vec!["live_storage".into(), "storage_resource".into()]),
            storage_types: keys.list("schema.storage_types", integer).unwrap_or_else(|| vec![3]),
            self_relation: keys.or("schema.self_relation", "1", integer),
            fields,
            states: read_states(keys),
        }
    }

    pub fn state(&self, number: i64) -> Option<State> {
        self.states.get(&number).copied()
    }

    pub fn number(&self, state: State) -> i64 {
        let mut numbers = self.states.iter().filter(|(_, known)| **known == state);
        *numbers.next().expect("loading gives every state a number").0
    }
}

/// OpenCloud numbers the states from zero, in the order in which [`State`] declares them.
fn read_states(keys: &mut Keys<'_>) -> BTreeMap<i64, State> {
    let mut states = BTreeMap::new();
    for (default, state) in (0..).zip(State::iter()) {
        let key = format!("schema.states.{}", state.to_string().to_lowercase());
        let number = keys.optional(&key, integer).unwrap_or(default);
        if let Some(other) = states.insert(number, state) {
            keys.problem(&key, &format!("{number} is also the number of {other}"));
        }
    }
    states
}

fn identifier(text: &str) -> Result<String, String> {
    match text.contains('$') || text.split('.').any(str::is_empty) {
        true => Err(format!("{text:?} is not a name that MongoDB accepts")),
        false => word(text),
    }
}
