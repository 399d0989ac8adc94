//! What a plan needs a closer look at. Some facts cost a call for each group, so they are asked for
//! only where they could change something, and only for as many groups as the cap has room for.

use super::group::drafts;
use super::{
    Decision, Detailing, GroupPlan, Hosting, Part, Question, Rules, Selection, Snapshot, Step,
    Tally, is_cheaper_by_name,
};
use crate::model::journal::{Action, Authority, Unsettled};
use crate::model::{Detail, Kind, Probe};

/// What `observe` must answer before `part` is planned. An answer can raise further questions, so
/// this is called until it has none.
pub fn questions(
    snapshot: &Snapshot,
    part: &Part,
    rules: Rules<'_>,
    tally: &Tally,
) -> Vec<Question> {
    let (mut asked, mut room) = (Vec::new(), tally.caps.teardowns_left());
    let mut drafts = drafts(snapshot, part, rules, tally);
    drafts.retain(|group| match waits_for_minio(group, snapshot, rules) {
        // Only the last round waits for MinIO; the first puts such a group off.
        true => {
            asked.extend(
                tally.is_last_round().then(|| Question::ObjectsAnywhere(group.id().clone())),
            );
            false
        }
        false => true,
    });
    let lacks_listing = snapshot.coverage.has_put_off_listing(part);
    // A namespace's deadline turns on its volumes. The daemon leaves that to its infra scan.
    let is_shown = !rules.request.unattended && drafts.iter().any(has_waiting_claim);
    if *part == Part::Cluster && lacks_listing && is_shown {
        return vec![Question::Leftovers];
    }
    if *part == Part::Cluster && lacks_listing && needs_leftovers(&drafts, snapshot, tally) {
        let markers = unread_markers(&drafts, snapshot, rules);
        return if markers.is_empty() { vec![Question::Leftovers] } else { markers };
    }
    for group in &drafts {
        let needs_room = group.has_writes() && !tally.caps.has_admitted(group.id());
        let has_room = !needs_room || room > 0;
        room = room.saturating_sub(usize::from(needs_room));
        if has_room || rules.request.detailing == Detailing::Full {
            asked.extend(about_resources(group, snapshot, rules));
        }
        asked.extend(about_deadlines(group, rules).chain(about_release(group, rules)));
    }
    asked.retain(|question| !snapshot.answered.contains(question));
    if matches!(part, Part::Server(_)) && asked.is_empty() {
        let revokes = |group| may_lose_accounts(group, snapshot, tally);
        asked.extend((lacks_listing && drafts.iter().any(revokes)).then_some(Question::Accounts));
        let mut steps = drafts.iter().flat_map(|group| &group.steps);
        asked.extend(
            steps.any(|step| step.resource.kind() == Kind::Bucket).then_some(Question::Sizes),
        );
        asked.retain(|question| !snapshot.answered.contains(question));
    }
    asked
}

pub(super) fn waits_for_minio(group: &GroupPlan, snapshot: &Snapshot, rules: Rules<'_>) -> bool {
    let is_wanted = rules.request.expire || !group.seen.resources.is_empty();
    is_wanted && group.seen.needs_objects(rules.policy, snapshot.moment)
}

/// The questions that must be answered before any of the group's deletes may be sent.
pub(super) fn about_resources(
    group: &GroupPlan,
    snapshot: &Snapshot,
    rules: Rules<'_>,
) -> Vec<Question> {
    let (id, detailing) = (group.id(), rules.request.detailing);
    let mut asked = Vec::new();
    for step in group.steps.iter().filter(|step| step.resource.owned) {
        let (resource, goes) = (&step.resource, step.decision == Decision::Delete);
        match resource.kind() {
            Kind::Bucket => {
                let is_wanted = goes || detailing == Detailing::Full;
                asked.extend(is_wanted.then(|| Question::Bucket(id.clone(), resource.id.clone())));
                let is_described = match detailing {
                    Detailing::None => false,
                    Detailing::SignsOfLife => !group.verdict.is_finished(),
                    Detailing::Full => true,
                };
                let is_known = group.seen.activity.filled_bucket != Probe::NotMade;
                asked
                    .extend((is_described && !is_known).then(|| Question::ObjectsHere(id.clone())));
            }
            Kind::Target => {
                let has_secret = resource.detail != Detail::Target { kubeconfig_secret: None };
                // A Target that is already on its way out can still have a marked Secret.
                let secret_goes = goes || group.deletes().any(|it| it.kind() == Kind::Namespace);
                let is_shown = detailing == Detailing::Full && is_waiting(step);
                asked.extend(
                    ((secret_goes || is_shown) && has_secret)
                        .then(|| Question::SecretOf(id.clone(), resource.id.clone())),
                );
            }
            Kind::Namespace => {
                let is_due = |since| rules.policy.unsticks(since, snapshot.moment.now);
                let unsticks = matches!(step.decision, Decision::Wait(_))
                    && resource.deleting_since.is_some_and(is_due);
                asked.extend(unsticks.then(|| Question::Finalizers(id.clone())));
            }
            Kind::Secret | Kind::Source | Kind::Claim | Kind::Binding | Kind::Finalizer => {}
            Kind::Pod | Kind::Node | Kind::Volume | Kind::Account => {}
        }
    }
    asked.dedup();
    // Last, since listing a bucket costs the most, and a marker or a pause may yet hold it.
    let is_last = asked.iter().all(|question| snapshot.answered.contains(question));
    if is_last
        && group.rests_on_quiet_buckets()
        && rules.memory.pause_hold(snapshot.moment.now).is_none()
    {
        asked.push(Question::Writes(id.clone()));
    }
    asked
}

/// A waiting bucket may have a marker that outlasts its wait.
fn about_deadlines(group: &GroupPlan, rules: Rules<'_>) -> impl Iterator<Item = Question> {
    let is_unread = rules.request.detailing != Detailing::Full;
    let buckets = group.steps.iter().filter(|step| step.resource.is(Kind::Bucket));
    (buckets.filter(move |step| is_unread && is_waiting(step)))
        .map(|step| Question::WaitingBucket(group.id().clone(), step.resource.id.clone()))
}

fn about_release(group: &GroupPlan, rules: Rules<'_>) -> Option<Question> {
    let waits = group.steps.iter().any(|step| step.resource.is(Kind::Bucket) && is_waiting(step));
    let is_prompt = matches!(rules.request.groups, Selection::Likely(_));
    (group.authority == Authority::Operator
        && waits
        && !is_prompt
        && !group.rests_on_quiet_buckets())
    .then(|| Question::RecentWrites(group.id().clone()))
}

fn is_waiting(step: &Step) -> bool {
    matches!(step.decision, Decision::Keep(_)) && step.due_at.is_some()
}

fn has_waiting_claim(group: &GroupPlan) -> bool {
    group.steps.iter().any(|step| step.resource.is(Kind::Claim) && is_waiting(step))
}

/// A group whose marker is on a volume or a Secret seems due in every scan until that is read. While
/// such groups are few, reading it by name saves listing every volume and node for them.
fn unread_markers(drafts: &[GroupPlan], snapshot: &Snapshot, rules: Rules<'_>) -> Vec<Question> {
    let loses_namespace = |group: &&GroupPlan| group.deletes().any(|it| it.is(Kind::Namespace));
    let due: Vec<_> = drafts.iter().filter(loses_namespace).collect();
    if !is_cheaper_by_name(due.len(), snapshot.group_count()) {
        return Vec::new();
    }
    let questions = due.into_iter().flat_map(|group| {
        let volumes = group.seen.bound_volumes().next();
        let volumes = volumes.map(|_| Question::VolumesOf(group.id().clone()));
        about_resources(group, snapshot, rules).into_iter().chain(volumes)
    });
    questions.filter(|question| !snapshot.answered.contains(question)).collect()
}

/// Whether some group's teardown is beginning or under way. One that is merely kept is no reason
/// to list every volume and node each minute.
fn needs_leftovers(drafts: &[GroupPlan], snapshot: &Snapshot, tally: &Tally) -> bool {
    let stored = &snapshot.stored;
    let is_newly_finished = |group: &GroupPlan| {
        group.seen.namespace().is_none()
            && group.clock.is_some()
            && !stored.clocks.contains_key(group.id())
    };
    let is_going = |group: &GroupPlan| {
        group.steps.iter().any(|step| !matches!(step.decision, Decision::Keep(_)))
    };
    let is_in_cluster =
        |entry: &Unsettled| entry.action.kind().is_some_and(|kind| !kind.is_in_minio());
    stored.unsettled.values().flatten().any(is_in_cluster)
        || stored.orders.tripped_by().next().is_some()
        || drafts
            .iter()
            .any(|group| is_going(group) || tally.has_begun(group.id()) || is_newly_finished(group))
}

/// Listing accounts takes 64 MiB, so a scan that did not begin with it asks only when a group's
/// teardown is beginning or under way. A group that merely waits does not count.
fn may_lose_accounts(group: &GroupPlan, snapshot: &Snapshot, tally: &Tally) -> bool {
    let (id, stored) = (group.id(), &snapshot.stored);
    let is_entitled = group.authority == Authority::Operator
        || (group.verdict.is_finished()
            && group.seen.hosting == Hosting::Here
            && group.accounts_are_due);
    let wait_begins =
        group.periods.has_waits() && group.seen.owns_anything() && !stored.clocks.contains_key(id);
    let is_awaited = stored.unsettled_of(id).iter().any(
        |entry| matches!(&entry.action, Action::Delete { resource } if resource.kind == Kind::Account),
    );
    is_awaited || (is_entitled && (group.has_writes() || tally.has_begun(id) || wait_begins))
}
