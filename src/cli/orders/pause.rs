//! `oc-watchdog pause` and `resume`

use std::collections::BTreeSet;
use std::time::Duration;

use super::{give, length, reason, site_time};
use crate::cli::Failure;
use crate::cli::output::{Output, columns, complain};
use crate::model::{Directive, GroupId, Order};
use crate::plan::after;
use crate::report::{Receipt, Row};
use crate::scan::{self, Engine, Listed, Progress};

/// Stop every expiry and delete, on every instance, within two seconds
#[derive(clap::Args)]
#[command(after_help = "\
Scans go on and report what they would do. Only `resume`, or the end of --for, ends a pause.

Examples:
  oc-watchdog pause --reason 'migrating the database'
  oc-watchdog pause --reason 'restoring a backup' --for 4h")]
pub struct Pause {
    /// Why, for whoever finds the site paused
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: String,

    /// End the pause by itself after this long [default: never]
    #[arg(long = "for", value_name = "DURATION", value_parser = length)]
    length: Option<Duration>,

    #[command(flatten)]
    output: Output,
}

/// End every pause, and accept the groups that tripped the breaker
#[derive(clap::Args)]
#[command(after_help = "\
Groups that are in use stay held. To see what would go first, run `oc-watchdog scan`.

Examples:
  oc-watchdog resume
  oc-watchdog resume --reason 'the records are repaired'")]
pub struct Resume {
    /// Why, for the history
    #[arg(long, value_name = "TEXT", value_parser = reason)]
    reason: Option<String>,

    #[command(flatten)]
    output: Output,
}

impl Pause {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let now = site_time(engine).await?;
        let pause = Directive::Pause {
            until: self.length.map(|length| after(now, length)),
            tripped_by: Vec::new(),
        };
        let given = give(engine, vec![pause], Some(self.reason), now).await?;
        // The pause stands even if the other orders cannot be read, so that is only a warning.
        let pauses = engine.pauses().await.unwrap_or_else(|error| {
            complain("warning", &error.to_string());
            given.clone()
        });
        self.output.print(&Receipt::new(given, Vec::new(), pauses), |it| it.table(columns()))
    }
}

impl Resume {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let now = site_time(engine).await?;
        let ended = engine.pauses().await?;
        let resume = (!ended.is_empty()).then(|| Directive::Resume {
            ends: ended.iter().map(|pause| pause.id.clone()).collect(),
            accepts: ended.iter().flat_map(Order::tripped_by).cloned().collect(),
        });
        let given = give(engine, Vec::from_iter(resume), self.reason, now).await?;
        let accepted =
            rows(engine, ended.iter().flat_map(Order::tripped_by).cloned().collect()).await;
        let receipt = Receipt { accepted, ..Receipt::new(given, ended, engine.pauses().await?) };
        self.output.print(&receipt, |it| it.table(columns()))
    }
}

/// The order stands by now, so whatever cannot be read of its groups is only a warning.
async fn rows(engine: &Engine, groups: BTreeSet<GroupId>) -> Vec<Row> {
    if groups.is_empty() {
        return Vec::new();
    }
    let wanted = Listed { groups: Some(groups), is_prompt: true, ..Listed::default() };
    let (rows, errors) = match scan::list(engine, wanted, &Progress::on_terminal()).await {
        Ok(list) => (list.groups, list.scan.errors),
        Err(error) => (Vec::new(), vec![error]),
    };
    errors.iter().for_each(|error| complain("warning", &error.to_string()));
    rows
}
