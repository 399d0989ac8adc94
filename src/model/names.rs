//! What exists in the cluster, by name alone. This is all that a scan stores of a healthy run.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{GroupId, Kind};

#[derive(Clone, Debug, PartialEq, Eq)]
struct Name {
    kind: Kind,
    text: Arc<str>,
    /// False when the name only contains the id, as `pvc-<uid>` contains an id that is no run's.
    may_be_owned: bool,
}

/// Names, by the run that they may belong to or that they mention.
#[derive(Clone, Debug, Default)]
pub struct Names(BTreeMap<GroupId, Vec<Name>>);

impl Names {
    /// Files the name under its likely `owner` and under every other run that it mentions.
    pub fn add(&mut self, kind: Kind, text: &str, owner: Option<GroupId>) {
        let is_the_id = owner.as_ref().filter(|owner| owner.as_str() == text);
        let shared = is_the_id.map_or_else(|| text.into(), GroupId::shared_text);
        let mentioned = is_the_id.is_none().then(|| GroupId::inside(text)).into_iter().flatten();
        let others = mentioned.filter(|group| Some(group) != owner.as_ref());
        let all =
            others.map(|group| (group, false)).chain(owner.clone().map(|owner| (owner, true)));
        for (group, may_be_owned) in all {
            // Most runs have a namespace and little else; the default first growth is four.
            let names = self.0.entry(group).or_insert_with(|| Vec::with_capacity(1));
            names.push(Name { kind, text: Arc::clone(&shared), may_be_owned });
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (group, mut names) in other.0 {
            self.0.entry(group).or_default().append(&mut names);
        }
    }

    fn of(&self, group: &GroupId) -> &[Name] {
        self.0.get(group).map_or(&[], Vec::as_slice)
    }

    pub fn of_all<'a>(&self, groups: impl IntoIterator<Item = &'a GroupId>) -> Vec<(Kind, &str)> {
        let names = groups.into_iter().flat_map(|group| self.of(group));
        names.map(|name| (name.kind, &*name.text)).collect()
    }

    pub fn groups(&self) -> impl ExactSizeIterator<Item = &GroupId> {
        self.0.keys()
    }

    pub fn may_own_something(&self, group: &GroupId) -> bool {
        self.of(group).iter().any(|name| name.may_be_owned)
    }

    pub fn may_own(&self, group: &GroupId, name: &str) -> bool {
        self.of(group).iter().any(|it| it.may_be_owned && *it.text == *name)
    }

    pub fn has_namespace(&self, group: &GroupId) -> bool {
        self.of(group).iter().any(|name| name.may_be_owned && name.kind == Kind::Namespace)
    }
}
