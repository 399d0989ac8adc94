//! The JSON form of a report. Its fields are a promise to scripts: add, but never rename or remove.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, Serializer};
use strum::IntoEnumIterator;

use super::summary::Bytes;
use super::{ExpiryLine, Group, Line, Report, Status};
use crate::backend;
use crate::model::{About, GroupId, Order};
use crate::plan::{Reason, Verdict};

#[derive(Serialize)]
struct ReportJson<'a> {
    applied: bool,
    complete: bool,
    groups: Vec<GroupJson<'a>>,
    live_groups: usize,
    idle_groups: usize,
    totals: BTreeMap<Status, usize>,
    deferred_bookings: usize,
    bytes: Bytes,
    pauses: &'a Option<Vec<Order>>,
    warnings: &'a BTreeSet<String>,
    errors: &'a [backend::Error],
}

#[derive(Serialize)]
pub(super) struct GroupJson<'a> {
    id: &'a GroupId,
    verdict: Option<&'static str>,
    why: Option<String>,
    #[serde(flatten)]
    about: &'a About,
    signs_of_life: &'a Option<String>,
    notes: &'a [Reason],
    expiries: &'a [ExpiryLine],
    resources: &'a [Line],
}

impl<'a> GroupJson<'a> {
    pub(super) fn new(id: &'a GroupId, group: &'a Group) -> Self {
        let Group { verdict, about, signs_of_life, notes, expiries, resources, .. } = group;
        Self {
            id,
            verdict: verdict.as_ref().map(Verdict::label),
            why: verdict.as_ref().map(ToString::to_string),
            about,
            signs_of_life,
            notes,
            expiries,
            resources,
        }
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let json = ReportJson {
            applied: self.applied,
            complete: self.complete,
            groups: self.groups.iter().map(|(id, group)| GroupJson::new(id, group)).collect(),
            live_groups: self.live.len(),
            idle_groups: self.idle.len(),
            totals: Status::iter().map(|status| (status, self.count(status))).collect(),
            deferred_bookings: self.deferred_bookings,
            bytes: self.bytes(),
            pauses: &self.pauses,
            warnings: &self.warnings,
            errors: &self.errors,
        };
        json.serialize(serializer)
    }
}
