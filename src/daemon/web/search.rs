//! Finds groups by any part of an id, a workflow's name, a creator or a resource's name. It looks
//! only at what the last scans found, so it costs the backends nothing.

use std::collections::BTreeSet;

use crate::daemon::status::about::About;
use crate::daemon::status::backlog::Item;
use crate::daemon::status::reasons;
use crate::daemon::status::state::State;
use crate::model::GroupId;
use crate::report::Group;

const LISTED: usize = 100;

pub(super) struct Matches {
    pub first: Vec<Item>,
    pub are_more: bool,
}

pub(super) fn search(state: &State, query: &str) -> Matches {
    let query = query.to_lowercase();
    let has = |text: &str| text.to_lowercase().contains(&query);
    let names = |id: &GroupId, about: &About| {
        has(id.as_str())
            || [&about.workflow, &about.creator].into_iter().flatten().any(|text| has(text))
    };
    let bare = |id: &GroupId, about: About, why: &str| Item {
        about,
        ..Item::new(id, &Group::default(), "", why.to_owned(), |_| true)
    };

    let found = state.findings.groups().filter(|(id, group)| {
        names(id, &About::of(group)) || group.resources.iter().any(|line| has(&line.id.name))
    });
    let found = found.map(|(id, group)| Item::new(id, group, "", standing(group), |_| true));
    let live = state.findings.live_groups().filter(|id| id.as_str().contains(&query));
    let live = live.map(|id| bare(id, About::default(), "live and healthy"));
    let gone = state.activity.teardowns.iter().filter(|gone| names(&gone.group, &gone.about));
    let gone = gone.map(|gone| bare(&gone.group, gone.about.clone(), "torn down"));
    // A whole id has a page even if nothing of its group is left.
    let named =
        GroupId::inside(&query).map(|id| bare(&id, About::default(), "not in the last scans"));

    let mut seen = BTreeSet::new();
    let all = found.chain(live).chain(gone).chain(named);
    let mut all = all.filter(|item| seen.insert(item.group.clone()));
    Matches { first: all.by_ref().take(LISTED).collect(), are_more: all.next().is_some() }
}

fn standing(group: &Group) -> String {
    let reason = reasons::shown(group).into_iter().find(|reason| !reason.is_passing());
    let verdict = || group.verdict.as_ref().map(ToString::to_string);
    reason.map(|reason| reason.to_string()).or_else(verdict).unwrap_or_default()
}
