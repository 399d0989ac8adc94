//! What happens to a run's results, or what happened to them, in sentences for the run's owner.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Explanation, Line, Status};
use crate::model::journal::{Deleted, Outcome};
use crate::model::text::{kinds, time};
use crate::model::{Kind, Space};
use crate::plan::Reason;

/// What the run's data has in common, soonest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    BeingDeleted,
    /// The deadline has passed, and the delete fails or is stuck.
    Blocked,
    Due,
    /// Something could not be checked, which hides the deadline and does not move it.
    Delayed(&'static str),
    DeletedAt(Timestamp),
    /// Until the first time, and deleted at the second.
    KeptUntil(Timestamp, Timestamp),
    /// One reason ends then, and the deadline is not known: it was last read during a pause, for example.
    NotBefore(Timestamp),
    KeptAtLeast(Timestamp),
    Kept,
    Paused,
    /// With the reason's title.
    NoDeadline(&'static str),
}

impl Explanation {
    /// At least one sentence. Times are in RFC 3339.
    pub fn about_results(&self, is_dry_run: bool) -> Vec<String> {
        let lines = self.group().into_iter().flat_map(|group| &group.resources);
        let data = lines.filter(|it| it.id.kind.is_data() && it.reason != Some(Reason::LookAlike));
        let mut by_fate = BTreeMap::<_, Vec<&Line>>::new();
        for line in data.filter(|line| line.status != Status::Gone) {
            by_fate.entry(self.fate(line)).or_default().push(line);
        }
        let mut sentences = Vec::new();
        if self.verdict.is_healthy() {
            sentences.push(
                "This run is running or is scheduled to run again, so nothing of it is deleted."
                    .to_owned(),
            );
            by_fate.clear();
        }
        if self.has_partly_deleted_bucket() {
            sentences
                .push("Some or all of the objects in its bucket are already deleted.".to_owned());
        }
        let is_divided = by_fate.len() > 1;
        for (fate, lines) in by_fate {
            let space = lines.iter().map(|line| line.space()).sum();
            let results = results(is_divided, lines.iter().map(|line| line.id.kind), space);
            sentences.push(sentence(&results, fate, is_dry_run));
        }
        self.add_deleted_results(&mut sentences);
        if sentences.is_empty() {
            sentences.push(match self.report.succeeded() {
                true => "This run has no bucket or volume here, and the watchdog has no record of deleting one.",
                false => "What happens to this run's results is not known, because not everything could be read.",
            }.to_owned());
        }
        sentences
    }

    fn fate(&self, line: &Line) -> Fate {
        let keep = line.reason.as_ref().filter(|it| it.is_keep());
        match (line.due_at, keep.map(Reason::until)) {
            _ if matches!(line.reason, Some(Reason::Stuck { .. } | Reason::BackingOff { .. })) => {
                Fate::Blocked
            }
            _ if line.status == Status::Pending => Fate::BeingDeleted,
            (Some(due), Some(Some(until))) => Fate::KeptUntil(until, due),
            (Some(due), _) if due > self.now => Fate::DeletedAt(due),
            (Some(_), _) => Fate::Due,
            (None, Some(until)) => until.map_or(Fate::Kept, Fate::KeptAtLeast),
            (None, None) => match &line.reason {
                Some(it) if it.only_delays() => Fate::Delayed(it.title()),
                Some(it) if it.needs_attention() => Fate::NoDeadline(it.title()),
                _ if self.report.pauses.as_ref().is_some_and(|it| !it.is_empty()) => Fate::Paused,
                Some(it) => it.until().map_or(Fate::NoDeadline(it.title()), Fate::NotBefore),
                None => Fate::NoDeadline("The cause is not known"),
            },
        }
    }

    fn has_partly_deleted_bucket(&self) -> bool {
        let mut entries = self.history.iter().flat_map(|history| &history.entries);
        entries.any(|it| {
            it.emptying_began && !matches!(it.outcome, Outcome::Done | Outcome::RemovedByOther)
        })
    }

    fn add_deleted_results(&self, sentences: &mut Vec<String>) {
        let entries = self.history.iter().flat_map(|history| &history.entries);
        let deleted =
            entries.filter_map(|entry| entry.deleted()).filter(|it| it.resource.kind.is_data());
        let (left, erased): (Vec<_>, Vec<_>) = deleted.partition(Deleted::left_a_disk);
        for (deleted, rest) in
            [(erased, ""), (left, ", but the data itself still exists on its disk")]
        {
            let Some(last) = deleted.iter().map(|it| it.at).max() else { continue };
            let space = deleted.iter().map(|it| Space::of(it.resource.kind, it.bytes)).sum();
            let results =
                results(!sentences.is_empty(), deleted.iter().map(|it| it.resource.kind), space);
            sentences.push(format!("{results} were deleted on {}{rest}.", time(last)));
        }
    }
}

/// As in `Its results (bucket, 1.0 GiB)`.
fn results(is_part: bool, all: impl Iterator<Item = Kind>, space: Space) -> String {
    let size = space.known().map(|space| format!(", {space}")).unwrap_or_default();
    format!("{} results ({}{size})", if is_part { "Some of its" } else { "Its" }, kinds(all))
}

fn sentence(results: &str, fate: Fate, is_dry_run: bool) -> String {
    match fate {
        Fate::Due | Fate::DeletedAt(_) if is_dry_run => {
            format!("{results} are not deleted, because the watchdog is in a dry run.")
        }
        Fate::BeingDeleted => format!("{results} are being deleted now."),
        Fate::Blocked => {
            format!("{results} have passed their deadline. Deleting them has not worked yet.")
        }
        Fate::Delayed(why) => format!(
            "{results} may have passed their deadline, and can be deleted as soon as this is solved: {why}."
        ),
        Fate::NotBefore(until) => format!("{results} are not deleted before {}.", time(until)),
        Fate::KeptAtLeast(until) => format!("{results} are kept at least until {}.", time(until)),
        Fate::Due => {
            format!("{results} have passed their deadline, and can be deleted at any moment.")
        }
        Fate::DeletedAt(due) => {
            format!("{results} will be deleted on {} at the earliest.", time(due))
        }
        Fate::KeptUntil(until, due) if until == due => {
            format!("{results} are kept until {}, and can be deleted after that.", time(due))
        }
        Fate::KeptUntil(until, due) => format!(
            "{results} are kept until {}, and will be deleted on {} at the earliest.",
            time(until),
            time(due)
        ),
        Fate::Kept => format!("{results} are kept with no end date."),
        Fate::Paused => format!("{results} are not deleted while the watchdog is paused."),
        Fate::NoDeadline(why) => {
            format!("{results} have no deadline, and are not deleted for now. {why}.")
        }
    }
}
