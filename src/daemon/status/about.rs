//! What helps a person to recognise a group.

use jiff::Timestamp;
use serde::Serialize;

use crate::report::Group;

#[derive(Clone, Default, Serialize)]
pub struct About {
    pub workflow: Option<String>,
    pub creator: Option<String>,
    pub ended_at: Option<Timestamp>,
}

impl About {
    pub fn of(group: &Group) -> Self {
        let (workflow, creator) = (group.labels.workflow.clone(), group.labels.creator.clone());
        Self { workflow, creator, ended_at: group.ended_at }
    }
}
