//! `oc-watchdog doctor`

use super::Failure;
use super::output::{self, Output};
use crate::doctor::{self, BucketNames, Findings, Level};
use crate::model::text::counted;
use crate::report::Text;
use crate::scan::Engine;

/// Check the settings, the connections and the rights; run this first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  oc-watchdog --config watchdog.toml doctor
  oc-watchdog doctor --create-indexes
  oc-watchdog doctor --bind
  oc-watchdog doctor --minio-policy > policy.json")]
pub(super) struct Args {
    /// Create the missing MongoDB indexes
    #[arg(long)]
    create_indexes: bool,

    /// After you replace the database, the cluster or a MinIO server: tell the watchdog that the new one is right.
    /// Until then it refuses to delete
    #[arg(long)]
    bind: bool,

    /// Only print the narrowest MinIO policy for the bucket names in naming.bucket
    #[arg(long, conflicts_with_all = ["create_indexes", "bind"])]
    minio_policy: bool,

    #[command(flatten)]
    output: Output,
}

impl Args {
    pub async fn execute(self, engine: &Engine) -> Result<(), Failure> {
        if self.minio_policy {
            let policy = BucketNames::of(&engine.settings.naming.bucket).policy();
            return output::write(format!("{policy:#}\n").as_bytes());
        }
        let (findings, pauses) =
            tokio::join!(doctor::examine(engine, self.create_indexes, self.bind), engine.pauses());
        // If the orders cannot be read, the findings say why.
        self.output.aside(&Text::under(&pauses.unwrap_or_default()))?;
        self.output.print(&findings, Findings::table)?;
        match findings.count(Level::Failure) {
            0 => Ok(()),
            failures => Err(Failure::Site(vec![format!("{} failed", counted(failures, "check"))])),
        }
    }
}
