//! `oc-watchdog list`

use clap::builder::PossibleValuesParser;
use strum::VariantNames;

use crate::cli::Failure;
use crate::cli::groups::{find, name, unknown};
use crate::cli::output::{RowsOutput, columns, conclude};
use crate::plan::{Reason, Request, Selection};
use crate::query;
use crate::report::{List, Sort};
use crate::scan::Engine;

/// List runs with their creator, their size, why they are still here and when they are deleted
#[derive(clap::Args)]
#[command(after_help = "\
FIRST DUE is the earliest time at which anything of the run is deleted, usually its namespace.
DATA DUE is the same for its volumes and buckets. A volume's SIZE is its capacity.

Examples:
  oc-watchdog list 'ocean model'                  Where is my run?
  oc-watchdog list --sort size                    What takes the most space?
  oc-watchdog list --reason stale --output csv    For a spreadsheet")]
pub struct Args {
    /// A run's id or its beginning, a resource's name, or part of a workflow's or a creator's name, in any case and
    /// with or without accents [default: every run that has resources]
    #[arg(value_parser = name)]
    name: Option<String>,

    /// Only the runs that have this reason code, such as retained, stale or in_use
    #[arg(long, value_name = "CODE", value_parser = PossibleValuesParser::new(Reason::VARIANTS), ignore_case = true, hide_possible_values = true)]
    reason: Option<String>,

    /// The order of the runs
    #[arg(long, value_enum, default_value = "due", value_name = "BY")]
    sort: Sort,

    #[command(flatten)]
    output: RowsOutput,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        let reason = self.reason.map(|code| code.to_lowercase());
        let request = match &self.name {
            Some(name) => engine.request().about(find(engine, name).await?.groups),
            None => Request { selection: Selection::All, ..engine.request() },
        };
        let mut list = query::list(engine, &request, reason.as_deref()).await?;
        if let Some(name) = self
            .name
            .filter(|_| list.groups.is_empty() && reason.is_none() && list.scan.succeeded())
        {
            return Err(Failure::Usage(vec![unknown(&name)]));
        }
        list.sort(self.sort);
        self.output.print(&list, |list| list.table(columns()), List::csv(&list))?;
        conclude(&list.scan)
    }
}
