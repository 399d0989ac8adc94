//! One notification. Its fields are a promise to scripts: add, but never rename.

use jiff::Timestamp;
use serde::Serialize;

use crate::model::text::shortened;
use crate::model::{About, GroupId, Kind, Order, Space};
use crate::plan::{Choice, Reason};
use crate::report::{Freed, Group, Line};

const LONGEST_WHY: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Topic {
    Paused,
    Resumed,
    ScansFailing,
    ScansRecovered,
    ManyExpired,
    NeedsAttention,
    InUse,
    Stuck,
    HoldEnding,
}

#[derive(Serialize)]
pub(super) struct Notice {
    pub topic: Topic,
    /// Who gave the order.
    pub by: Option<String>,
    pub why: Option<String>,
    /// When the pause or the keep ends.
    pub until: Option<Timestamp>,
    /// What to run about it.
    pub command: Option<String>,
    /// The first of the runs that newly need attention.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<GroupId>,
    #[serde(flatten)]
    pub subject: Option<Subject>,
}

/// The run that a notice is about.
#[derive(Serialize)]
pub(super) struct Subject {
    pub group: GroupId,
    #[serde(flatten)]
    pub about: About,
    /// The kinds of resource that it concerns, and their size where that is known.
    pub kinds: Vec<Kind>,
    #[serde(flatten)]
    pub space: Space,
    /// When the first of them may be deleted.
    pub due_at: Option<Timestamp>,
}

/// What was done since the last digest.
#[derive(Serialize)]
pub(super) struct Digest {
    pub since: Timestamp,
    pub expired_bookings: u64,
    pub groups: usize,
    pub resources: usize,
    pub freed_bytes: u64,
}

impl Notice {
    pub fn about_site(topic: Topic, why: Option<&str>) -> Self {
        let why = why.map(|why| shortened(why, LONGEST_WHY).into_owned());
        Self { topic, by: None, why, until: None, command: None, groups: Vec::new(), subject: None }
    }

    pub fn of_order(topic: Topic, order: &Order) -> Self {
        let by = Some(shortened(&order.by, LONGEST_WHY).into_owned());
        Self { by, ..Self::about_site(topic, order.why.as_deref()) }
    }

    /// `id` has to be a UUID, since it goes into a command that is to be copied.
    pub fn about_group(
        topic: Topic,
        id: &GroupId,
        group: &Group,
        reason: &Reason,
        lines: &[&Line],
    ) -> Self {
        let mut kinds = Vec::from_iter(lines.iter().map(|line| line.id.kind));
        kinds.dedup();
        let subject = Subject {
            group: id.clone(),
            about: group.about.clone(),
            kinds,
            space: lines.iter().map(|line| line.space()).sum(),
            due_at: lines.iter().filter_map(|line| line.kept_until()).min(),
        };
        let command = match topic {
            Topic::Stuck => format!("oc-watchdog explain {id}"),
            _ => Choice::keep(id).command,
        };
        Self {
            until: reason.until(),
            command: Some(command),
            subject: Some(subject),
            ..Self::about_site(topic, Some(&reason.to_string()))
        }
    }
}

impl Digest {
    /// `None` if nothing was done.
    pub fn of(since: Timestamp, Freed { deleted, expired_bookings, .. }: Freed) -> Option<Self> {
        let (groups, resources, freed_bytes) =
            (deleted.all.groups(), deleted.all.resources, deleted.all.bytes());
        (resources > 0 || expired_bookings > 0).then_some(Self {
            since,
            expired_bookings,
            groups,
            resources,
            freed_bytes,
        })
    }
}
