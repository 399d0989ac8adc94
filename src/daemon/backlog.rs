//! The findings, counted and sorted by reason. This is made once for each scan, and the page,
//! `/status`, the metrics and systemd's status line all read it, so they cannot disagree.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;

use super::findings::Findings;
use crate::model::{GroupId, Kind};
use crate::plan::Reason;
use crate::report::{Group, Status};

/// Groups listed under each reason. The rest are counted, which bounds a reply on any site.
const LISTED: usize = 100;

#[derive(Default, Serialize)]
pub(super) struct Backlog {
    pub live_groups: usize,
    pub attention: Section,
    pub held: Section,
    pub in_progress: Section,
    /// By reason code, passing reasons included.
    #[serde(skip)]
    pub groups_by_reason: BTreeMap<&'static str, usize>,
    #[serde(skip)]
    pub stuck_since: Option<Timestamp>,
}

#[derive(Default, Serialize)]
pub(super) struct Section {
    pub groups: usize,
    pub reasons: BTreeMap<&'static str, Listing>,
}

#[derive(Default, Serialize)]
pub(super) struct Listing {
    pub groups: usize,
    pub first: Vec<Item>,
}

#[derive(Serialize)]
pub(super) struct Item {
    pub group: GroupId,
    pub kinds: Vec<Kind>,
    pub why: String,
}

impl Backlog {
    pub fn of(findings: &Findings) -> Self {
        let mut backlog = Self { live_groups: findings.live(), ..Self::default() };
        findings.groups().for_each(|(id, group)| backlog.add(id, group));
        backlog
    }

    fn add(&mut self, id: &GroupId, group: &Group) {
        let reasons = group.reasons();
        for code in reasons.iter().map(Reason::code).collect::<BTreeSet<_>>() {
            *self.groups_by_reason.entry(code).or_default() += 1;
        }
        for reason in &reasons {
            if let Reason::Stuck { since, .. } = reason {
                self.stuck_since = Some(self.stuck_since.map_or(*since, |other| other.min(*since)));
            }
        }
        let (urgent, rest): (Vec<_>, Vec<_>) =
            reasons.iter().partition(|reason| reason.needs_attention());
        let lasting = rest.into_iter().filter(|reason| {
            matches!(Status::of(reason), Status::Kept | Status::Deferred) && !reason.is_passing()
        });
        self.attention.add(urgent.into_iter().map(|reason| held_for(id, group, reason)));
        self.held.add(lasting.map(|reason| held_for(id, group, reason)));
        let under_way = [Status::Planned, Status::Pending].into_iter();
        self.in_progress.add(under_way.filter_map(|status| with_status(id, group, status)));
    }
}

impl Section {
    /// Adds one group, given as an item for each of its reasons.
    fn add(&mut self, items: impl Iterator<Item = (&'static str, Item)>) {
        let mut codes = BTreeSet::new();
        for (code, item) in items {
            let listing = self.reasons.entry(code).or_default();
            listing.groups += usize::from(codes.insert(code));
            if listing.first.len() < LISTED {
                listing.first.push(item);
            }
        }
        self.groups += usize::from(!codes.is_empty());
    }
}

fn held_for(id: &GroupId, group: &Group, reason: &Reason) -> (&'static str, Item) {
    let lines = group.resources.iter().filter(|line| line.reason.as_ref() == Some(reason));
    let kinds = lines.map(|line| line.id.kind).collect();
    (reason.code(), Item { group: id.clone(), kinds, why: reason.to_string() })
}

/// A resource that is stuck is listed for that, and not as on its way out.
fn with_status(id: &GroupId, group: &Group, status: Status) -> Option<(&'static str, Item)> {
    let lines = group.resources.iter().filter(|line| {
        line.status == status && !line.reason.as_ref().is_some_and(Reason::needs_attention)
    });
    let kinds: Vec<_> = lines.map(|line| line.id.kind).collect();
    let why = group.verdict.as_ref().map(ToString::to_string).unwrap_or_default();
    (!kinds.is_empty()).then(|| (status.into(), Item { group: id.clone(), kinds, why }))
}
