//! One thing that a person is told. Its fields are a promise to scripts: add, but never rename.

use jiff::Timestamp;
use serde::Serialize;

use crate::daemon::announce::changes::Change;
use crate::daemon::status::about::About;
use crate::model::{GroupId, Kind, Order};
use crate::plan::Reason;
use crate::report::{Group, Line};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Topic {
    Paused,
    Resumed,
    ScansFailing,
    ScansRecovered,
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
    /// When the pause or the hold ends.
    pub until: Option<Timestamp>,
    #[serde(flatten)]
    pub subject: Option<Subject>,
}

/// The group that a notice is about.
#[derive(Serialize)]
pub(super) struct Subject {
    pub group: GroupId,
    #[serde(flatten)]
    pub about: About,
    /// The kinds of resource that it concerns, and their size where that is known.
    pub kinds: Vec<Kind>,
    pub bytes: Option<u64>,
    /// When the first of them may be deleted.
    pub due_at: Option<Timestamp>,
    pub command: String,
}

impl Notice {
    pub fn of(change: &Change<'_>) -> Option<Self> {
        let about_site = |topic, why| Self { topic, by: None, why, until: None, subject: None };
        let of_order = |topic, order: &Order| Self {
            by: Some(order.by.clone()),
            ..about_site(topic, order.why.clone())
        };
        match change {
            Change::Paused(pause) => {
                Some(Self { until: pause.until(), ..of_order(Topic::Paused, pause) })
            }
            Change::Resumed { by: Some(resume), .. } => Some(of_order(Topic::Resumed, resume)),
            Change::Resumed { by: None, why } => {
                Some(about_site(Topic::Resumed, Some((*why).to_owned())))
            }
            Change::ScansFailing(cause) => {
                Some(about_site(Topic::ScansFailing, Some(cause.clone())))
            }
            Change::ScansRecovered => Some(about_site(Topic::ScansRecovered, None)),
            Change::Held { id, group, reason: reason @ Reason::InUse { .. } } => {
                Self::about_group(Topic::InUse, id, group, reason, "keep")
            }
            Change::Held { id, group, reason: reason @ Reason::Stuck { .. } } => {
                Self::about_group(Topic::Stuck, id, group, reason, "explain")
            }
            Change::HoldEnding { id, group, reason } => {
                Self::about_group(Topic::HoldEnding, id, group, reason, "keep")
            }
            Change::Held { .. }
            | Change::Warning(_)
            | Change::WouldExpire { .. }
            | Change::WouldDelete { .. }
            | Change::TearingDown { .. }
            | Change::Deferred { .. } => None,
        }
    }

    /// Only a UUID has resources to be told of, so `id` is safe in a command that is to be copied.
    fn about_group(
        topic: Topic,
        id: &GroupId,
        group: &Group,
        reason: &Reason,
        subcommand: &str,
    ) -> Option<Self> {
        let lines: Vec<&Line> =
            group.resources.iter().filter(|line| line.reason.as_ref() == Some(reason)).collect();
        let subject = Subject {
            group: id.clone(),
            about: About::of(group),
            kinds: lines.iter().map(|line| line.id.kind).collect(),
            bytes: lines.iter().filter_map(|line| line.bytes).reduce(u64::saturating_add),
            due_at: group.due_at(reason),
            command: format!("oc-watchdog {subcommand} {id}"),
        };
        let (why, until) = (Some(reason.to_string()), reason.until());
        id.can_own_resources().then_some(Self {
            topic,
            by: None,
            why,
            until,
            subject: Some(subject),
        })
    }
}
