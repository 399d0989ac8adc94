//! `release --all`: which runs it selects, and which it skips because a person should look at them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::backend::minio::Look;
use crate::cli::Failure;
use crate::cli::output::conclude;
use crate::model::{GroupId, is_wrong_database};
use crate::plan::{Bulk, Request};
use crate::query;
use crate::report::{Skipped, where_the_space_is};
use crate::scan::{self, Engine, Progress};

pub(super) struct Wanted {
    pub kind: Bulk,
    pub older_than: Option<Duration>,
    /// Take the largest runs, until they come to this many bytes.
    pub free: Option<u64>,
    pub with_volumes: bool,
}

#[derive(Default)]
pub(super) struct BulkSelection {
    pub groups: BTreeSet<GroupId>,
    pub skipped: Vec<Skipped>,
    /// For `--free`: where the runs of that kind have space that a release does not free.
    pub space_elsewhere: Vec<String>,
}

pub(super) async fn choose(
    engine: &Engine,
    wanted: Wanted,
    stop: &CancellationToken,
) -> Result<BulkSelection, Failure> {
    let (Wanted { kind, older_than, free, with_volumes }, settings) = (wanted, &engine.settings);
    let request = Request { expire: false, returns_plans: true, ..engine.request() };
    let scanned = scan::run(engine, &request, stop, &Progress::on_terminal()).await;
    if !scanned.saw_everything() {
        conclude(&scanned.report).map_err(|failure| failure.and("nothing was released"))?;
    }
    let mut groups = scanned.plans;
    groups.sort_by(|one, other| one.id().cmp(other.id()));
    let owners = || groups.iter().filter(|group| group.seen.owns_anything());
    let (live, recorded) =
        (scanned.healthy, owners().filter(|it| !it.seen.records.is_empty()).count());
    if let Some(problem) = is_wrong_database(owners().count() + live, recorded + live)
        .filter(|_| kind == Bulk::Unclaimed)
    {
        let remedy = "check mongo.database; if it is right, release the runs by their ids";
        return Err(Failure::Site(vec![format!("nothing is released: {problem}; {remedy}")]));
    }

    let ids = Vec::from_iter(groups.iter().map(|group| group.seen.id.clone()));
    let (orders, now) = engine.orders(&ids, false).await?;
    groups.retain(|group| {
        group.is_among(kind) && older_than.is_none_or(|age| group.is_older_than(age, now))
    });
    let space_elsewhere = where_the_space_is(&groups, with_volumes);
    groups.retain(|group| kind != Bulk::Retained || group.waits());
    groups.retain(|group| free.is_none() || group.bytes_to_free(with_volumes) > 0);
    groups.sort_by_cached_key(|group| Reverse(group.bytes_to_free(with_volumes)));
    let (mut choice, mut chosen_bytes) =
        (BulkSelection { space_elsewhere, ..BulkSelection::default() }, 0_u64);
    for group in groups {
        let is_full = choice.groups.len() >= settings.limits.teardowns_per_scan;
        if free.is_some_and(|bytes| chosen_bytes >= bytes || is_full) {
            break;
        }
        let look = Look::Until(Instant::now() + settings.limits.time_for_looks());
        let writes = stop.run_until_cancelled(query::last_writes(engine, &group, look)).await;
        let writes = writes
            .ok_or_else(|| Failure::Site(vec!["stopped; nothing was released".to_owned()]))?;
        match group.objection(&writes.together(), &orders, &settings.policy, now) {
            Some(why) => choice.skipped.push(Skipped { id: group.id().clone(), why }),
            None => {
                choice.groups.insert(group.id().clone());
                chosen_bytes = chosen_bytes.saturating_add(group.bytes_to_free(with_volumes));
            }
        }
    }
    Ok(choice)
}
