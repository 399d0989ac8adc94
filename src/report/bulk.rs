//! What `release` adds to a report: which runs are released, and what happens to their data.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{Explanation, Line, Report, Text, table};
use crate::model::text::counted;
use crate::model::{GroupId, Resource, Space};
use crate::plan::{GroupPlan, Reason};

#[derive(Debug, Serialize)]
pub struct BulkRelease {
    #[serde(flatten)]
    pub report: Report,
    /// The runs that got an order. It stays in effect even if this command was interrupted.
    pub released: BTreeSet<GroupId>,
    /// With `--apply`, the chosen runs that got none, or whose order lapsed.
    pub not_released: BTreeSet<GroupId>,
    pub skipped: Vec<Skipped>,
}

#[derive(Serialize)]
pub struct LoneRelease<'a> {
    #[serde(flatten)]
    pub explanation: Explanation,
    pub released: &'a BTreeSet<GroupId>,
    pub not_released: &'a BTreeSet<GroupId>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Skipped {
    pub id: GroupId,
    pub why: String,
}

impl BulkRelease {
    pub fn table(&self) -> Text {
        let mut text = self.report.listing(|_| true);
        if !self.skipped.is_empty() {
            text.heading(&format!(
                "Skipped {}; to release one of them, give its id",
                counted(self.skipped.len(), "run")
            ));
            self.skipped
                .iter()
                .for_each(|Skipped { id, why }| text.plain(&format!("  {id}  {why}")));
        }
        self.report.summary(&mut text, "this command with --apply");
        text.gap();
        self.report.totals(&mut text);
        let is_capped = |line: &Line| line.reason == Some(Reason::CapReached);
        let groups = self.report.groups.iter().filter(|(id, _)| !self.released.contains(*id));
        match groups.filter(|(_, group)| group.resources.iter().any(is_capped)).count() {
            0 => {}
            left => text.plain(&format!(
                "Not released because of limits.teardowns_per_scan: {}. Run this command again for them.",
                counted(left, "run")
            )),
        }
        text
    }

    /// The runs that got no order because a keep or a marker protects them.
    pub fn refused(&self) -> impl Iterator<Item = (&GroupId, &Reason)> {
        self.not_released.iter().filter_map(|id| {
            let lines = self.report.groups.get(id)?.resources.iter();

            Some((id, lines.filter_map(|line| line.reason.as_ref()).find(|it| it.is_keep())?))
        })
    }

    /// Which runs are released and which are not. The first are named only where the report may not
    /// show them.
    pub fn write_released(&self, text: &mut Text) {
        if !self.report.complete && !self.released.is_empty() {
            text.heading(&format!(
                "Released, and later scans will finish deleting: {}",
                counted(self.released.len(), "run")
            ));
            self.released.iter().for_each(|id| {
                text.plain(&format!("  {id}  to cancel that: `oc-watchdog keep {id}`"))
            });
        }
        if !self.not_released.is_empty() {
            text.heading(&format!("Not released: {}", counted(self.not_released.len(), "run")));
            self.not_released.iter().for_each(|id| text.plain(&format!("  {id}")));
        }
    }
}

/// Names the data that a preview would destroy, and says how to keep or to destroy what still waits.
pub fn what_becomes_of_the_data(report: &Report, text: &mut Text) {
    let data = || report.lines().filter(|(_, line)| line.id.kind.is_data());
    let (destroyed, left): (Vec<_>, Vec<_>) =
        data().filter(|(_, line)| line.is_going()).partition(|(_, line)| line.is_erased);
    if !left.is_empty() {
        text.heading("The disks of these volumes are not erased; `oc-watchdog report --disks` will list them");
        left.iter().for_each(|(_, line)| text.plain(&format!("  {}", table::name(line))));
    }
    if !report.applied && !destroyed.is_empty() {
        text.heading("This destroys data, which cannot be undone");
        for (id, line) in destroyed {
            let size = if line.bytes.is_none() { "  size not known" } else { "" };
            text.plain(&format!(
                "  {:<6}  {}{size}  {}",
                line.id.kind,
                table::name(line),
                report.groups[id].about.names()
            ));
        }
    }
    let waits = |line: &Line| {
        line.reason.as_ref().is_some_and(|it| it.is_waiting() || *it == Reason::TooLarge)
    };
    let waiting: BTreeSet<_> = data().filter(|(_, line)| waits(line)).map(|(id, _)| id).collect();
    match Vec::from_iter(waiting).as_slice() {
        [] => {}
        [id] => text.plain(&format!(
            "The data stays until its deadline. `oc-watchdog keep {id}` cancels the release, and \
             `oc-watchdog release {id} --now` shows what deleting the data now would destroy."
        )),
        several => text.plain(&format!(
            "The data of {} stays until its deadline, unless you add --now. To cancel a release: `oc-watchdog keep {}`.",
            counted(several.len(), "run"),
            several[0]
        )),
    }
}

/// Where these runs have space that a release with `--now` does not free, each as a sentence.
pub fn where_the_space_is(runs: &[GroupPlan], with_volumes: bool) -> Vec<String> {
    let (mut provisioned, mut others) = (Vec::new(), Vec::new());
    for step in runs.iter().flat_map(|run| &run.steps) {
        let resource = &step.resource;
        match resource.volume().filter(|_| resource.is_claimed_volume()) {
            Some(volume) if volume.is_provisioned_and_retained() => {
                let is_freed = step.is_erased && (with_volumes || resource.owned);
                provisioned.extend((!is_freed).then_some(resource));
            }
            Some(_) if !step.is_erased => others.push(resource),
            Some(_) | None => {}
        }
    }
    let sentence = |(volumes, advice): (Vec<&Resource>, &str)| {
        let space: Space = volumes.iter().map(|it| Space::of(it.kind(), it.bytes)).sum();
        Some(format!("{} is in {} {advice}", space.known()?, counted(volumes.len(), "volume")))
    };
    let all = [
        (
            provisioned,
            "with the policy Retain; to erase them, set volumes.erase_retained and add --with-volumes",
        ),
        (
            others,
            "with no provisioner, such as hostPath or NFS; release them, and erase by hand the disks that `oc-watchdog report --disks` then lists",
        ),
    ];
    all.into_iter().filter_map(sentence).collect()
}
