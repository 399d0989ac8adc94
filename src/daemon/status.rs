//! The daemon's state for the person on call: the JSON of `/status`, and all that the page shows.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::board::{Board, HOURS, LastScan, ScanKind, Tally, Teardown};
use crate::model::text::counted;
use crate::model::{GroupId, Kind};
use crate::plan::Reason;
use crate::report::{Group, Status as LineStatus};

/// Groups listed under each reason. The rest are counted, which bounds the reply on any site.
const LISTED: usize = 100;

#[derive(Serialize)]
pub(super) struct Status {
    pub version: &'static str,
    pub instance: String,
    pub dry_run: bool,
    pub now: Timestamp,
    pub started_at: Timestamp,
    pub healthy: bool,
    pub ready: bool,
    pub headline: String,
    pub scans: Vec<Scan>,
    pub live_groups: usize,
    pub attention: Section,
    pub held: Section,
    pub in_progress: Section,
    pub recent_teardowns: Vec<Teardown>,
    pub activity: Vec<Hour>,
}

#[derive(Serialize)]
pub(super) struct Scan {
    pub name: ScanKind,
    pub running: bool,
    pub next_at: Option<Timestamp>,
    pub last_success_at: Option<Timestamp>,
    pub last: Option<LastScan>,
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

#[derive(Serialize)]
pub(super) struct Hour {
    pub from: Timestamp,
    #[serde(flatten)]
    pub tally: Tally,
}

impl Board {
    pub fn status(&self, now: Timestamp) -> Status {
        let scan = |(kind, worker): (&ScanKind, &super::board::Worker)| Scan {
            name: *kind,
            running: worker.pulse.is_scanning(),
            next_at: worker.pulse.next_scan(now),
            last_success_at: worker.last_success,
            last: worker.last.clone(),
        };
        let this_hour = now.as_second() / 3600;
        let hour = |hour| {
            Some(Hour {
                from: Timestamp::from_second(hour * 3600).ok()?,
                tally: self.activity.get(&hour).copied().unwrap_or_default(),
            })
        };
        let [mut attention, mut held, mut in_progress] = <[Section; 3]>::default();
        for (id, group) in &self.view.groups {
            let (urgent, rest): (Vec<_>, Vec<_>) =
                group.reasons().into_iter().partition(Reason::needs_attention);
            let lasting = rest.iter().filter(|reason| {
                matches!(LineStatus::of(reason), LineStatus::Kept | LineStatus::Deferred)
                    && !reason.is_passing()
            });
            attention.add(id, urgent.iter().map(|reason| explained(group, reason)));
            held.add(id, lasting.map(|reason| explained(group, reason)));
            in_progress.add(id, under_way(group).filter(|_| urgent.is_empty()));
        }
        Status {
            version: env!("CARGO_PKG_VERSION"),
            instance: self.instance.clone(),
            dry_run: !self.apply,
            now,
            started_at: self.started_at,
            healthy: !self.is_wedged(),
            ready: self.unready().is_none(),
            headline: self.headline(),
            scans: self.workers.iter().map(scan).collect(),
            live_groups: self.view.live.len(),
            attention,
            held,
            in_progress,
            recent_teardowns: self.recent.iter().cloned().collect(),
            activity: (this_hour - HOURS + 1..=this_hour).filter_map(hour).collect(),
        }
    }

    /// The one thing to know.
    pub fn headline(&self) -> String {
        let error = self.workers.values().find_map(|worker| worker.last.as_ref()?.errors.first());
        let urgent = || {
            self.view
                .groups
                .values()
                .filter(|group| group.reasons().iter().any(Reason::needs_attention))
                .count()
        };
        match (self.is_wedged(), self.unready(), error) {
            (true, ..) => "A scan worker is wedged".to_owned(),
            (_, Some(problem), _) => format!("Not ready: {problem}"),
            (_, _, Some(error)) => format!("A scan failed: {error}"),
            _ if self.workers.values().all(|worker| worker.last.is_none()) => {
                "Scanning for the first time".to_owned()
            }
            _ => match urgent() {
                0 => format!("All is well: {}", counted(self.view.live.len(), "live group")),
                1 => "1 group needs attention".to_owned(),
                count => format!("{count} groups need attention"),
            },
        }
    }
}

type Entry = (&'static str, Vec<Kind>, String);

impl Section {
    fn add(&mut self, id: &GroupId, entries: impl IntoIterator<Item = Entry>) {
        let mut codes = Vec::new();
        for (code, kinds, why) in entries {
            let listing = self.reasons.entry(code).or_default();
            if !codes.contains(&code) {
                codes.push(code);
                listing.groups += 1;
            }
            if listing.first.len() < LISTED {
                listing.first.push(Item { group: id.clone(), kinds, why });
            }
        }
        self.groups += usize::from(!codes.is_empty());
    }
}

fn explained(group: &Group, reason: &Reason) -> Entry {
    let kinds = group
        .resources
        .iter()
        .filter(|line| line.reason.as_ref() == Some(reason))
        .map(|line| line.id.kind);
    (reason.code(), kinds.collect(), reason.to_string())
}

fn under_way(group: &Group) -> Option<Entry> {
    let status = [LineStatus::Planned, LineStatus::Pending]
        .into_iter()
        .find(|status| group.resources.iter().any(|line| line.status == *status))?;
    let kinds =
        group.resources.iter().filter(|line| line.status == status).map(|line| line.id.kind);
    Some((
        status.into(),
        kinds.collect(),
        group.verdict.as_ref().map(ToString::to_string).unwrap_or_default(),
    ))
}
