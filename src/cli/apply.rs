//! `--apply` and `--wait`, for the commands that carry a plan out.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::config::duration;
use crate::model::Resource;
use crate::model::text::counted;
use crate::plan::Request;
use crate::scan::{self, Engine, Progress, Scanned};

const BETWEEN_SCANS: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Application {
    /// Really make the changes; without this, they are only shown
    #[arg(long)]
    pub apply: bool,

    /// Scan again until everything is gone, for at most this long
    #[arg(long, requires = "apply", value_name = "DURATION", value_parser = duration)]
    wait: Option<Duration>,
}

impl Application {
    /// One scan, or with `--wait` as many as it takes, under the same caps and as one report.
    pub async fn see_through(
        &self,
        engine: &Engine,
        request: Request,
        stop: &CancellationToken,
    ) -> Scanned {
        let (started, progress) = (Instant::now(), Progress::on_terminal());
        let mut request = Request { apply: self.apply, backs_off: false, ..request };
        let mut all = scan::run(engine, &request, stop, &progress).await;
        let mut announced = String::new();
        let has_time = || self.wait.is_some_and(|wait| started.elapsed() < wait);
        while all.is_complete && !all.pending.is_empty() && has_time() {
            let awaited = awaited(&all.pending);
            let _spinner = progress.waiting(&awaited, awaited != announced);
            announced = awaited;
            if stop.run_until_cancelled(tokio::time::sleep(BETWEEN_SCANS)).await.is_none() {
                (all.is_complete, all.report.complete) = (false, false);
                break;
            }
            // A run that has lost its namespace and bucket by now must stay in view.
            let followed =
                all.report.groups.iter().filter(|(_, group)| !group.resources.is_empty());
            request.named.extend(followed.map(|(id, _)| id.clone()));
            request.caps = all.caps;
            let later = scan::run(engine, &request, stop, &progress).await;
            let saw_everything = later.saw_everything();
            all.report.absorb(later.report, saw_everything);
            // What a scan could not see may still be there.
            if saw_everything || !later.pending.is_empty() {
                all.pending = later.pending;
            }
            (all.caps, all.is_complete) = (later.caps, later.is_complete);
        }
        all
    }
}

/// What is still being deleted, and the first known cause that blocks any of it.
fn awaited(pending: &[Resource]) -> String {
    let mut kinds = BTreeMap::new();
    pending.iter().for_each(|resource| *kinds.entry(resource.kind()).or_insert(0) += 1);
    let kinds: Vec<_> =
        kinds.into_iter().map(|(kind, count)| counted(count, kind.into())).collect();
    let blocker =
        pending.iter().find_map(|it| Some(format!("; {}: {}", it.id, it.blockers().first()?)));
    format!("Waiting for {} to be deleted{}", kinds.join(", "), blocker.unwrap_or_default())
}
