//! The command line. Results go to standard output, and logs and errors to standard error.

mod answers;
mod apply;
mod config;
mod doctor;
mod groups;
mod orders;
mod output;
mod plan_file;
mod run;
mod scan;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::answers::{explain, history, list, report};
use self::orders::{keep, pause, release};
use self::output::complain;
use crate::config::{Sources, load};
use crate::model::text::{printable, quoted};
use crate::scan::Engine;
use crate::{backend, daemon};

const EXAMPLES: &str = "\
A run is all OpenCloud bookings and executions that share one executions_id. By default, a finished
run's namespace is deleted after one day, and its volumes and buckets after one week.

Examples:
  oc-watchdog doctor                     Check the settings, the connections and the rights
  oc-watchdog scan                       Show what would be deleted, and change nothing
  oc-watchdog scan --apply --wait 2m     Delete it, and wait until it is gone
  oc-watchdog pause --reason TEXT        Stop all deleting now
  oc-watchdog list <NAME>                Where is my run, and when is it deleted?
  oc-watchdog keep <ID> --for 30d        Keep a run's results longer
  oc-watchdog explain <NAME>             Why is this run still here?
  oc-watchdog history --since 1d         What was deleted, and why?
  oc-watchdog report                     How much space was freed, and how much is still held?

Exit status: 0 on success, 1 when a server or a step failed, 2 for wrong usage or settings.";

/// Deletes what finished OpenCloud runs leave behind in Kubernetes and MinIO, and closes bookings that never started
#[derive(Parser)]
#[command(name = "oc-watchdog", version, after_help = EXAMPLES)]
pub struct Cli {
    /// Settings file [default: $OC_WATCHDOG_CONFIG, else /etc/oc/watchdog.toml if it exists]
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        display_order = 100,
        overrides_with = "config"
    )]
    config: Option<PathBuf>,

    /// Take the MongoDB and Kubernetes connections from oc-datacenter's JSON settings
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        display_order = 101,
        overrides_with = "datacenter_config"
    )]
    datacenter_config: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Args),
    Scan(scan::Args),
    List(list::Args),
    Explain(explain::Args),
    Release(release::Args),
    Keep(keep::Args),
    Pause(pause::Pause),
    Resume(pause::Resume),
    History(history::Args),
    Report(report::Args),
    Doctor(doctor::Args),
    Config(config::Args),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  oc-watchdog completions bash > /etc/bash_completion.d/oc-watchdog"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    /// Write the man pages into a directory, for deploy/package.sh
    #[command(hide = true)]
    Man {
        directory: PathBuf,
    },
    /// Reload the daemon's settings and wait for the result, for the unit's ExecReload
    #[command(hide = true)]
    Reload,
}

/// Why a command failed.
#[derive(Debug)]
enum Failure {
    /// Exit status 2: the command line or the settings are wrong.
    Usage(Vec<String>),
    /// Exit status 1: a backend or a step failed.
    Site(Vec<String>),
}

impl Failure {
    fn and(mut self, problem: &str) -> Self {
        let (Self::Usage(problems) | Self::Site(problems)) = &mut self;
        problems.push(problem.to_owned());
        self
    }
}

impl From<backend::Error> for Failure {
    fn from(error: backend::Error) -> Self {
        Self::Site(vec![error.to_string()])
    }
}

impl Cli {
    pub async fn execute(self) -> ExitCode {
        output::SITE_FLAGS.get_or_init(|| self.site_flags(Path::to_owned));
        let (status, problems) = match self.dispatch().await {
            Ok(()) => return ExitCode::SUCCESS,
            Err(Failure::Site(problems)) => (1, problems),
            Err(Failure::Usage(problems)) => (2, problems),
        };
        problems.iter().for_each(|problem| complain("error", problem));
        ExitCode::from(status)
    }

    /// The flags that chose the settings, with each path as `spelt`.
    fn site_flags(&self, spelt: fn(&Path) -> PathBuf) -> String {
        let flags = [("config", &self.config), ("datacenter-config", &self.datacenter_config)];
        let flag = |(name, path): (_, &Option<PathBuf>)| {
            Some(format!(" --{name} {}", argument(&spelt(path.as_ref()?))))
        };
        flags.into_iter().filter_map(flag).collect()
    }

    async fn dispatch(self) -> Result<(), Failure> {
        // Whoever reads the daemon's page is in another directory.
        let flags_for_page =
            self.site_flags(|path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        let sources = || Sources::of_process(self.config.clone(), self.datacenter_config.clone());
        let engine = async || start(&sources()).await;
        match self.command {
            Command::Run(args) => args.execute(sources, flags_for_page).await,
            Command::Scan(args) => args.execute(&engine().await?).await,
            Command::List(args) => args.execute(&engine().await?).await,
            Command::Explain(args) => args.execute(&engine().await?).await,
            Command::Release(args) => args.execute(&engine().await?).await,
            Command::Keep(args) => args.execute(&engine().await?).await,
            Command::Pause(args) => args.execute(&engine().await?).await,
            Command::Resume(args) => args.execute(&engine().await?).await,
            Command::History(args) => args.execute(&engine().await?).await,
            Command::Report(args) => args.execute(&engine().await?).await,
            Command::Doctor(args) => args.execute(&engine().await?).await,
            Command::Config(args) if args.check => engine().await.map(drop),
            Command::Config(args) => args.execute(&sources()),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "oc-watchdog", &mut script);
                output::write(&script)
            }
            Command::Man { directory } => clap_mangen::generate_to(Self::command(), directory)
                .map_err(|error| Failure::Site(vec![format!("cannot write the pages: {error}")])),
            Command::Reload => config::reload().await,
        }
    }
}

/// A path as it has to be typed.
fn argument(path: &Path) -> String {
    let path = path.to_string_lossy();
    quoted(&printable(&if path.starts_with('-') { format!("./{path}") } else { path.into_owned() }))
}

async fn start(sources: &Sources) -> Result<Engine, Failure> {
    let engine = Engine::new(load(sources).map_err(|error| Failure::Usage(error.0))?);
    let problems: Vec<_> =
        engine.connections.bad_settings().await.iter().map(ToString::to_string).collect();
    if problems.is_empty() { Ok(engine) } else { Err(Failure::Usage(problems)) }
}

/// Cancelled by the first SIGTERM or SIGINT, for a command that writes and so should stop cleanly.
fn stop_on_signal() -> Result<daemon::Signals, Failure> {
    daemon::Signals::listen(1)
        .map_err(|error| Failure::Site(vec![format!("cannot listen for signals: {error}")]))
}
