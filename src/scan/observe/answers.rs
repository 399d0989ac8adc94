//! Answers a plan's questions. A read that fails is an answer too, and holds what depends on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::cluster::add_leftovers;
use super::storage::{accounts, add_accounts, filled_bucket, writes};
use crate::backend::minio::Look;
use crate::backend::{Error, Result};
use crate::model::{GroupId, Kind, Probe, Resource, ResourceId, Writes};
use crate::plan::{Observed, Part, Question, Snapshot};
use crate::scan::context::{Context, ServerLink};

/// What a question about one group adds to it.
enum Finding {
    Objects(Probe<String>),
    Writes(Probe<Writes>),
    Resource(Box<Resource>),
}

pub async fn answer(
    scan: &Context<'_>,
    part: &Part,
    snapshot: &mut Snapshot,
    questions: &[Question],
) -> Result<()> {
    let server = if let Part::Server(name) = part { scan.server(name) } else { None };
    let in_cluster = scan.cluster.as_ref().map(|cluster| cluster.concurrency);
    let concurrency = server.map(|server| server.concurrency).or(in_cluster).unwrap_or(1);
    let each =
        stream::iter(questions).map(|question| about_one_group(scan, server, snapshot, question));
    let findings: Vec<_> = each.buffer_unordered(concurrency).collect().await;
    for (group, finding) in findings.into_iter().flatten() {
        match (snapshot.group_mut(&group), finding) {
            (Some(seen), Finding::Objects(probe)) => seen.activity.filled_bucket = probe,
            (Some(seen), Finding::Writes(probe)) => seen.activity.writes = probe,
            (Some(seen), Finding::Resource(resource)) => seen.learn(*resource),
            (None, _) => {}
        }
    }

    let stuck = questions.iter().filter_map(|question| match question {
        Question::Finalizers(group) => Some(group.clone()),
        _ => None,
    });
    add_holders(scan, snapshot, stuck.collect()).await;
    if questions.contains(&Question::Leftovers) {
        add_leftovers(scan, snapshot).await?;
    }
    if let Some(server) = server.filter(|_| questions.contains(&Question::Accounts)) {
        add_accounts(scan, snapshot, server, accounts(scan, server).await).await;
    }
    if let Some(server) = server.filter(|_| questions.contains(&Question::Sizes)) {
        add_sizes(snapshot, server).await;
    }
    snapshot.answered.extend(questions.iter().cloned());
    Ok(())
}

async fn about_one_group(
    scan: &Context<'_>,
    server: Option<&ServerLink>,
    snapshot: &Snapshot,
    question: &Question,
) -> Option<(GroupId, Finding)> {
    let listed = |group: &GroupId, id: &ResourceId| {
        snapshot.groups.get(group)?.resources.iter().find(|resource| resource.id == *id)
    };
    let (group, finding) = match question {
        Question::Objects(group) => (
            group,
            Finding::Objects(filled_bucket(scan, std::slice::from_ref(server?), group).await),
        ),
        Question::Bucket(group, id) => {
            let bucket = listed(group, id)?;
            let now = server?.client.as_ref().ok()?.bucket_now(bucket).await;
            let unread =
                |error: Error| Resource { unreadable: Some(error.to_string()), ..bucket.clone() };
            (group, Finding::Resource(now.unwrap_or_else(unread).into()))
        }
        Question::WaitingBucket(group, id) => {
            // If this fails the deadline is that of the wait, and the tags are read again when due.
            let lately = server?.client.as_ref().ok()?.bucket_lately(listed(group, id)?).await;
            (group, Finding::Resource(lately.ok()?.into()))
        }
        Question::Writes(group) => {
            let (client, seen) = (server?.client.as_ref().ok()?, snapshot.groups.get(group)?);
            (group, Finding::Writes(writes(scan, client, seen, snapshot.moment.now).await))
        }
        Question::RecentWrites(group) => {
            // If this fails the release stands for now, and its buckets are listed when they are due.
            let (client, seen) = (server?.client.as_ref().ok()?, snapshot.groups.get(group)?);
            let writes =
                client.writes(seen.own(Kind::Bucket), Look::FirstPage, snapshot.moment.now);
            (group, Finding::Writes(Probe::Found(writes.await.ok()?)))
        }
        Question::SecretOf(group, target) => {
            let secret = scan.marked_secret(listed(group, target)?).await?;
            (group, Finding::Resource(secret.into()))
        }
        Question::Leftovers | Question::Finalizers(_) | Question::Accounts | Question::Sizes => {
            return None;
        }
    };
    Some((group.clone(), finding))
}

/// If this fails, nothing is forced, and the namespaces stay as stuck as they were.
async fn add_holders(scan: &Context<'_>, snapshot: &mut Snapshot, groups: BTreeSet<GroupId>) {
    let Some(cluster) = scan.cluster.as_ref().filter(|_| !groups.is_empty()) else { return };
    let holders = cluster.holders(&groups).await.inspect_err(|error| scan.note(error));
    for (group, holder) in holders.unwrap_or_default().iter() {
        snapshot.group_mut(group).into_iter().for_each(|seen| seen.learn(holder.clone()));
    }
}

/// No rule needs a size, so a server that will not tell them just leaves them unknown.
async fn add_sizes(snapshot: &mut Snapshot, server: &ServerLink) {
    let Ok(client) = &server.client else { return };
    let sizes =
        server.sizes.get_or_init(async || client.bucket_sizes().await.unwrap_or_default()).await;
    let has_bucket = |seen: &Observed| seen.resources.iter().any(|it| it.kind() == Kind::Bucket);
    for seen in snapshot.groups.values_mut().filter(|seen| has_bucket(seen)) {
        for bucket in
            Arc::make_mut(seen).resources.iter_mut().filter(|it| it.kind() == Kind::Bucket)
        {
            bucket.bytes = sizes.get(&bucket.id.name).copied();
        }
    }
}
