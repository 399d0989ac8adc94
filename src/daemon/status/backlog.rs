//! The runs' statuses, counted and sorted by reason. This is made once for each scan, and the page,
//! `/status`, the metrics and systemd's status line all read it, so they cannot disagree.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::outlook::Outlook;
use super::runs::Runs;
use crate::model::{About, GroupId, Kind, Space};
use crate::plan::{Choice, Reason};
use crate::report::{Group, Line, Status};

/// Runs listed under each heading. The rest are counted, which bounds a reply on any site.
const LISTED: usize = 100;

#[derive(Default, Serialize)]
pub struct Backlog {
    pub live_groups: usize,
    /// Overdue bookings that the last scan only counted.
    pub deferred_bookings: usize,
    /// What a dry run would do.
    pub planned: Planned,
    pub attention: Section,
    pub held: Section,
    pub in_progress: Section,
    /// What will be deleted unless somebody acts, soonest first.
    pub upcoming: Category,
    pub outlook: Outlook,
    /// By reason code, passing reasons included.
    #[serde(skip)]
    pub groups_by_reason: BTreeMap<&'static str, usize>,
    #[serde(skip)]
    pub held_by_reason: BTreeMap<&'static str, Space>,
    #[serde(skip)]
    pub stuck_since: Option<Timestamp>,
}

#[derive(Default, Serialize)]
pub struct Planned {
    pub deletes: usize,
    pub expiries: usize,
}

#[derive(Default, Serialize)]
pub struct Section {
    pub groups: usize,
    pub reasons: BTreeMap<&'static str, Category>,
}

#[derive(Default, Serialize)]
pub struct Category {
    pub title: &'static str,
    pub groups: usize,
    pub resources: usize,
    #[serde(flatten)]
    pub space: Space,
    /// The one command that deals with all of these runs, if there is one.
    pub command: Option<String>,
    pub first: Vec<Item>,
}

/// Those of a run's resources that share a reason or a status.
#[derive(Serialize)]
pub struct Item {
    pub group: GroupId,
    #[serde(flatten)]
    pub about: About,
    pub kinds: Vec<Kind>,
    #[serde(flatten)]
    pub space: Space,
    pub code: &'static str,
    pub why: String,
    /// When the reason ends.
    pub until: Option<Timestamp>,
    /// When the first of them may be deleted.
    pub due_at: Option<Timestamp>,
    /// The same for the volumes and buckets among them.
    pub data_due_at: Option<Timestamp>,
    pub command: Option<String>,
    /// Each thing that an operator may mean to do about it.
    pub choices: Vec<Choice>,
}

impl Backlog {
    pub fn of(runs: &Runs, now: Timestamp) -> Self {
        let (live_groups, deferred_bookings) = (runs.count_healthy(), runs.deferred_bookings);
        let mut backlog = Self { live_groups, deferred_bookings, ..Self::default() };
        backlog.upcoming.title = "Will be deleted unless somebody keeps them";
        // Their runs are not known, so each counts as one. The alert on the cap depends on this.
        backlog.groups_by_reason.insert(Reason::CapReached.code(), deferred_bookings);
        for (id, group) in runs.groups() {
            backlog.add(id, group);
            backlog.outlook.add(group, now);
        }
        backlog
    }

    fn add(&mut self, id: &GroupId, group: &Group) {
        let reasons = group.reasons();
        self.count(group, &reasons);
        let (urgent, rest): (Vec<_>, Vec<_>) =
            reasons.iter().partition(|reason| reason.needs_attention());
        let lasting = rest.into_iter().filter(|reason| {
            matches!(reason.status(), Status::Kept | Status::Deferred) && !reason.is_passing()
        });
        self.attention.add_held(id, group, urgent);
        self.held.add_held(id, group, lasting.collect());
        self.in_progress.add_under_way(id, group);
        self.add_upcoming(id, group);
    }

    fn count(&mut self, group: &Group, reasons: &[Reason]) {
        for code in reasons.iter().map(Reason::code).collect::<BTreeSet<_>>() {
            *self.groups_by_reason.entry(code).or_default() += 1;
        }
        for line in group.held() {
            let held = self.held_by_reason.entry(line.code()).or_default();
            *held = held.and(line.space());
        }
        for reason in reasons {
            if let Reason::Stuck { since, .. } = reason {
                self.stuck_since = Some(self.stuck_since.map_or(*since, |other| other.min(*since)));
            }
        }
        self.planned.deletes +=
            group.resources.iter().filter(|line| line.status == Status::Planned).count();
        self.planned.expiries +=
            group.expiries.iter().filter(|line| line.status == Status::Planned).count();
    }

    /// One item for each of the run's deadlines. During a pause without an end there are no
    /// deadlines, and the runs that only wait are listed last.
    fn add_upcoming(&mut self, id: &GroupId, group: &Group) {
        let deadline = |line: &Line| {
            let reason = line.reason.as_ref()?;
            let only_waits = reason.is_waiting() || matches!(reason, Reason::Paused(_));
            let is_held = line.status == Status::Kept || *reason == Reason::CapReached;
            (is_held && (line.due_at.is_some() || only_waits)).then_some(line.due_at)
        };
        let lines = group.resources.iter().rev();
        let deadlines: BTreeMap<_, _> =
            lines.filter_map(|line| Some((deadline(line)?, line.reason.as_ref()?))).collect();
        let upcoming = &mut self.upcoming;
        for (index, (due_at, reason)) in deadlines.into_iter().enumerate() {
            let is_due_then = |line: &Line| deadline(line) == Some(due_at);
            let item = Item {
                until: reason.until(),
                command: Some(Choice::keep(id).command),
                choices: vec![Choice::keep(id)],
                ..Item::new(id, group, reason.code(), reason.to_string(), is_due_then)
            };
            upcoming.count(&item, index == 0);
            let turn = |item: &Item| item.due_at.unwrap_or(Timestamp::MAX);
            let place = upcoming.first.partition_point(|other| turn(other) <= turn(&item));
            upcoming.first.insert(place, item);
            upcoming.first.truncate(LISTED);
        }
    }
}

impl Section {
    fn add_held(&mut self, id: &GroupId, group: &Group, reasons: Vec<&Reason>) {
        let mut codes = BTreeSet::new();
        for reason in reasons {
            let listing = self.reasons.entry(reason.code()).or_insert_with(|| Category {
                title: reason.title(),
                command: reason
                    .remedy(id, true)
                    .filter(|command| !command.contains(id.as_str()) && id.can_own_resources()),
                ..Category::default()
            });
            listing.add(Item::held(id, group, reason), codes.insert(reason.code()));
        }
        self.groups += usize::from(!codes.is_empty());
    }

    /// A resource that is stuck is listed for that, and not as on its way out.
    fn add_under_way(&mut self, id: &GroupId, group: &Group) {
        let mut is_listed = false;
        for (status, title) in
            [(Status::Planned, "Would be deleted now"), (Status::Pending, "Being deleted")]
        {
            let why = group.verdict.as_ref().map(ToString::to_string).unwrap_or_default();
            let item = Item::new(id, group, status.into(), why, |line| {
                line.status == status && !line.reason.as_ref().is_some_and(Reason::needs_attention)
            });
            if !item.kinds.is_empty() {
                let empty = || Category { title, ..Category::default() };
                self.reasons.entry(status.into()).or_insert_with(empty).add(item, true);
                is_listed = true;
            }
        }
        self.groups += usize::from(is_listed);
    }
}

impl Category {
    fn add(&mut self, item: Item, is_new_group: bool) {
        self.count(&item, is_new_group);
        if self.first.len() < LISTED {
            self.first.push(item);
        }
    }

    fn count(&mut self, item: &Item, is_new_group: bool) {
        self.groups += usize::from(is_new_group);
        self.resources += item.kinds.len();
        self.space = self.space.and(item.space);
    }
}

impl Item {
    fn new(
        id: &GroupId,
        group: &Group,
        code: &'static str,
        why: String,
        concerns: impl Fn(&Line) -> bool,
    ) -> Self {
        let lines = || group.resources.iter().filter(|line| concerns(line));
        Self {
            group: id.clone(),
            about: group.about.clone(),
            kinds: lines().map(|line| line.id.kind).collect(),
            space: lines().map(Line::space).sum(),
            code,
            why,
            until: None,
            due_at: lines().filter_map(|line| line.due_at).min(),
            data_due_at: lines().filter(|it| it.id.kind.is_data()).filter_map(|it| it.due_at).min(),
            command: None,
            choices: Vec::new(),
        }
    }

    fn held(id: &GroupId, group: &Group, reason: &Reason) -> Self {
        let item = Self::new(id, group, reason.code(), reason.to_string(), |line| {
            line.reason.as_ref() == Some(reason)
        });
        // An id that is not a UUID can be any text from a record, and must not reach a shell.
        let command = reason.remedy(id, false).filter(|_| id.can_own_resources());
        Self { until: reason.until(), command, choices: reason.choices(id), ..item }
    }
}
