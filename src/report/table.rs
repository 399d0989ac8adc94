//! A report as a plan: for each run, what is deleted and what stays, each with its reason, then
//! totals.

use console::Style;
use jiff::Timestamp;
use strum::IntoEnumIterator;

use super::summary::LONG;
use super::{Group, Line, Report, Status, Text};
use crate::model::text::{counted, size, time};
use crate::model::{About, GroupId, Kind};
use crate::plan::{Reason, Verdict};

impl Report {
    /// `to_apply` is the command that would carry out what is due.
    pub fn table(&self, to_apply: &str) -> Text {
        let is_long = self.groups.len() > LONG;
        let is_listed = |group: &Group| !is_long || !group.only_waits();
        let mut text = self.listing(is_listed);
        self.summary(&mut text, to_apply);
        text.gap();
        if !self.live.is_empty() {
            text.dim(&format!("Not affected: {}.", counted(self.live.len(), "healthy live run")));
        }
        match self.idle.len() + self.groups.values().filter(|group| !is_listed(group)).count() {
            0 => {}
            waiting => text.dim(&format!(
                "Not shown: {} with nothing to do now; `oc-watchdog list` shows their deadlines.",
                counted(waiting, "run")
            )),
        }
        if self.deferred_bookings > 0 {
            text.plain(&format!(
                "Left for later scans: {}.",
                counted(self.deferred_bookings, "overdue booking")
            ));
        }
        self.totals(&mut text);
        text
    }

    pub(super) fn listing(&self, is_listed: impl Fn(&Group) -> bool) -> Text {
        let mut text = Text::under(self.pauses.as_deref().unwrap_or_default());
        let mut groups: Vec<_> = self.groups.iter().filter(|(_, group)| is_listed(group)).collect();
        // What changes comes last, next to the totals, where a long plan leaves the reader.
        groups.sort_by_key(|(_, group)| group.verdict.as_ref().is_none_or(Verdict::is_finished));
        for (id, group) in groups {
            text.gap();
            heading(&mut text, id, group.verdict.as_ref());
            let made = group.resources.iter().filter_map(|line| line.created_at).min();
            about(&mut text, &group.about, made);
            let is_doubted = group.verdict.as_ref().is_some_and(|verdict| !verdict.is_finished());
            if let Some(signs) = group.signs_of_life.as_ref().filter(|_| is_doubted) {
                text.dim(&format!("  activity: {signs}"));
            }
            group.rows(&mut text);
        }
        text
    }

    pub(super) fn totals(&self, text: &mut Text) {
        let to_expire = self.expiries().filter(|(_, line)| line.status == Status::Planned).count();
        let planned =
            [(to_expire, "to expire"), (self.count(Status::Planned) - to_expire, "to delete")];
        let others = Status::iter().skip(1).map(|status| (self.count(status), status.into()));
        let totals: Vec<_> = planned
            .into_iter()
            .chain(others)
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        let label = match (self.complete, self.applied) {
            (false, _) => "Stopped early",
            (true, true) => "Result",
            (true, false) => "Plan",
        };
        let summary = match (totals.is_empty(), self.complete) {
            (true, true) => "nothing to do".to_owned(),
            (true, false) if self.applied => {
                "`oc-watchdog history --since 1h` shows whether anything was done".to_owned()
            }
            (true, false) => "nothing was done".to_owned(),
            (false, _) => totals.join(", "),
        };
        text.line([(Style::new().bold(), &*format!("{label}: {summary}."))]);
        self.sizes(text);
        if self.count(Status::Planned) > 0 {
            text.dim("Nothing was changed. Add --apply to do this.");
        } else if !self.applied && self.begins_waits {
            text.dim("Nothing was changed. Add --apply to store the deadlines and start the retention periods.");
        }
    }
}

pub(super) fn heading(text: &mut Text, id: &GroupId, verdict: Option<&Verdict>) {
    let style = match verdict {
        None | Some(Verdict::Finished(_)) => Style::new().cyan(),
        Some(Verdict::Live { stale: false, .. }) => Style::new().green(),
        Some(Verdict::Live { .. } | Verdict::Unknown(_)) => Style::new().yellow(),
    };
    let label = format!("  {}", verdict.map_or("deleted", Verdict::label));
    let why = verdict.map(|verdict| format!("  {verdict}")).unwrap_or_default();
    text.line([(Style::new().bold(), id.as_str()), (style, &label), (Style::new().dim(), &why)]);
}

/// Whose run it was and when it ended, or for a run without records, when it was `made`.
pub(super) fn about(text: &mut Text, about: &About, made: Option<Timestamp>) {
    let when = about.ended_at.map(|at| ("last run", at)).or(made.map(|at| ("created", at)));
    let when = when.map(|(what, at)| format!("{what} {}", time(at))).unwrap_or_default();
    let about = format!("{}  {when}", about.names());
    if !about.trim().is_empty() {
        text.plain(&format!("  {}", about.trim()));
    }
}

impl Group {
    /// Whether nothing of it changes in this scan, and nothing needs attention.
    fn only_waits(&self) -> bool {
        let statuses = self
            .resources
            .iter()
            .map(|it| it.status)
            .chain(self.expiries.iter().map(|it| it.status));
        let is_of_note = |it: &Reason| {
            it.needs_attention() || matches!(it, Reason::Paused(_) | Reason::NotInPlan)
        };
        statuses.into_iter().all(|status| matches!(status, Status::Kept | Status::Deferred))
            && !self.reasons().iter().any(is_of_note)
    }

    pub(super) fn rows(&self, text: &mut Text) {
        let of_verdict = self.verdict.as_ref().and_then(Verdict::hold);
        let why = |reason: &Option<Reason>| match reason {
            // The heading has just spelled it out.
            Some(reason) if Some(reason) == of_verdict.as_ref() => reason.code().replace('_', " "),
            // The first line of the output has.
            Some(reason @ Reason::Paused(_)) => reason.code().to_owned(),
            Some(reason) => reason.to_string(),
            None => String::new(),
        };
        let expiries = self.expiries.iter().map(|line| {
            let change = format!("{} → {}", line.from, line.to);
            let why = if line.reason.is_some() { why(&line.reason) } else { change };
            (line.status, "expire", "booking".to_owned(), line.booking.to_string(), why)
        });
        let resources = self.resources.iter().map(|line| {
            let due = line.kept_until().map(|due| format!("due {}; ", time(due)));
            let why = due.unwrap_or_default() + &why(&line.reason);
            (line.status, "delete", line.id.kind.to_string(), name(line), why)
        });
        let rows: Vec<_> = expiries.chain(resources).collect();
        let width = rows
            .iter()
            .filter(|row| !row.4.is_empty())
            .map(|row| row.3.chars().count())
            .max()
            .unwrap_or(0)
            .min(60);
        for (status, verb, kind, name, why) in rows {
            let word = if status == Status::Planned { verb } else { status.into() };
            text.line([
                (style(status), &*format!("  {word:<10} ")),
                (Style::new(), &format!("{kind:<9}  {name:<width$}  ")),
                (Style::new().dim(), &why),
            ]);
        }
        for note in &self.notes {
            text.line([
                (Style::new().yellow(), "  note       "),
                (Style::new(), &*note.to_string()),
            ]);
        }
    }
}

pub(super) fn name(line: &Line) -> String {
    let server = line.id.location.as_ref().filter(|_| line.id.kind.is_in_minio());
    let server = server.map(|server| format!("{server}/")).unwrap_or_default();
    let capacity = if line.id.kind == Kind::Volume { " capacity" } else { "" };
    let bytes = line.bytes.map(|bytes| format!("  {}{capacity}", size(bytes))).unwrap_or_default();
    let written = line.last_write.as_ref().map(|it| format!("  {it}")).unwrap_or_default();
    format!("{server}{}{bytes}{written}", line.id.name)
}

pub(super) fn style(status: Status) -> Style {
    match status {
        Status::Planned => Style::new().red(),
        Status::Expired | Status::Gone => Style::new().green(),
        Status::Pending | Status::Deferred | Status::Superseded => Style::new().cyan(),
        Status::Kept | Status::Blocked => Style::new().yellow(),
        Status::Failed => Style::new().red().bold(),
    }
}
