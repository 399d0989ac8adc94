//! `oc-watchdog config`, and the `reload` that systemd runs.

use console::Style;

use super::Failure;
use super::output::Output;
use crate::config::{self, Listing, Row, Sources};
use crate::daemon;
use crate::report::Text;

/// A longer value pushes its source aside, and not every other row's.
const VALUE_WIDTH: usize = 36;

/// Check the settings, and print each with its source; no server is contacted
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog config                           Which settings apply here?
  oc-watchdog --config new.toml config         Check a change before it is rolled out
  oc-watchdog config --check                   Would the daemon accept them?")]
pub(super) struct Args {
    /// Print nothing unless there is an error, and also parse the URLs, the kubeconfig and the CA files
    #[arg(long, conflicts_with = "output")]
    pub check: bool,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub fn execute(self, sources: &Sources) -> Result<(), Failure> {
        let listing = config::list(sources).map_err(|error| Failure::Usage(error.0))?;
        self.output.print(&listing, table)
    }
}

/// Succeeds only if the daemon has accepted its settings.
pub(super) async fn reload() -> Result<(), Failure> {
    match daemon::request_reload().await {
        Ok(problems) if problems.is_empty() => Ok(()),
        Ok(problems) => Err(Failure::Usage(problems)),
        Err(error) => Err(Failure::Site(vec![format!("cannot reload the daemon: {error}")])),
    }
}

fn table(listing: &Listing) -> Text {
    let key_width = listing.settings.iter().map(|row| row.key.len()).max().unwrap_or_default();
    let mut text = Text::default();
    for row @ Row { key, source, .. } in &listing.settings {
        let value = Row::for_people(Some(row));
        text.line([
            (Style::new(), &*format!("{key:key_width$}  ")),
            (Style::new().bold(), &format!("{value:VALUE_WIDTH$}  ")),
            (Style::new().dim(), source),
        ]);
    }
    text
}
