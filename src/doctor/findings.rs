//! The result of each check, with the remedy where there is one.

use console::Style;
use serde::Serialize;

use crate::backend;
use crate::model::text::counted;
use crate::report::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Warning,
    Failure,
}

#[derive(Debug, Serialize)]
struct Finding {
    check: String,
    level: Level,
    message: String,
    remedy: Option<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Findings {
    checks: Vec<Finding>,
}

impl Findings {
    pub(super) fn ok(&mut self, check: &str, message: impl Into<String>) {
        self.checks.push(Finding {
            check: check.to_owned(),
            level: Level::Ok,
            message: message.into(),
            remedy: None,
        });
    }

    pub(super) fn add(
        &mut self,
        level: Level,
        check: &str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.checks.push(Finding {
            check: check.to_owned(),
            level,
            message: message.into(),
            remedy: Some(remedy.into()),
        });
    }

    pub(super) fn warn(
        &mut self,
        check: &str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.add(Level::Warning, check, message, remedy);
    }

    /// The value, or `None` and a finding at that level.
    pub(super) fn need<T>(
        &mut self,
        level: Level,
        check: &str,
        result: backend::Result<T>,
        remedy: &str,
    ) -> Option<T> {
        result.map_err(|error| self.add(level, check, error.to_string(), remedy)).ok()
    }

    pub fn count(&self, level: Level) -> usize {
        self.checks.iter().filter(|finding| finding.level == level).count()
    }

    pub fn table(&self) -> Text {
        let mut text = Text::default();
        let width = self.checks.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
        for Finding { check, level, message, remedy } in &self.checks {
            let style = match level {
                Level::Ok => Style::new().green(),
                Level::Warning => Style::new().yellow(),
                Level::Failure => Style::new().red().bold(),
            };
            text.line([
                (style, &*format!("{level:<8} ")),
                (Style::new().bold(), &format!("{check:<width$}  ")),
                (Style::new(), message),
            ]);
            if let Some(remedy) = remedy {
                text.plain(&format!("{:indent$}→ {remedy}", "", indent = width + 11));
            }
        }
        let (warnings, failures) = (
            counted(self.count(Level::Warning), "warning"),
            counted(self.count(Level::Failure), "failure"),
        );
        text.heading(&format!("{} ok, {warnings}, {failures}.", self.count(Level::Ok)));
        text
    }
}

pub(super) fn joined(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
