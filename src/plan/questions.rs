//! What a plan needs a closer look at. Some facts cost a call for each group, so they are asked for
//! only where they could change something, and only for as many groups as the cap has room for.

use super::group::drafts;
use super::{Caps, Decision, Detailing, GroupPlan, Hosting, Part, Question, Rules, Snapshot, Step};
use crate::model::journal::{Action, Authority, Unsettled};
use crate::model::{Detail, Kind, Probe};

/// What `observe` must answer before `part` is planned. An answer can raise further questions, so
/// this is called until it has none.
pub fn questions(snapshot: &Snapshot, part: &Part, rules: Rules<'_>, caps: &Caps) -> Vec<Question> {
    if *part == Part::Expiry {
        return Vec::new();
    }
    let (drafts, mut room, mut asked) = (drafts(snapshot, part, rules), caps.clone(), Vec::new());
    for group in &drafts {
        let is_retry = snapshot.stored.last_failure(group.id()).is_some();
        let has_room = !group.has_writes() || room.admit_teardown(group.id(), part, is_retry);
        if has_room || rules.request.detailing == Detailing::Full {
            asked.extend(about_resources(group, snapshot, rules));
        }
        asked.extend(about_deadlines(group, rules).chain(about_release(group, rules)));
    }
    asked.retain(|question| !snapshot.answered.contains(question));
    if !asked.is_empty() {
        return asked;
    }

    // Last come the listings, since a marker that has just been read may make them needless.
    let lacks_listing = snapshot.coverage.lacks_costly_listing(part);
    if *part == Part::Cluster {
        let is_needed = lacks_listing && needs_leftovers(&drafts, snapshot, caps);
        asked.extend(is_needed.then_some(Question::Leftovers));
    } else {
        let revokes = |group| may_lose_accounts(group, snapshot, caps);
        asked.extend((lacks_listing && drafts.iter().any(revokes)).then_some(Question::Accounts));
        let mut steps = drafts.iter().flat_map(|group| &group.steps);
        asked.extend(
            steps.any(|step| step.resource.kind() == Kind::Bucket).then_some(Question::Sizes),
        );
    }
    asked.retain(|question| !snapshot.answered.contains(question));
    asked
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
                    Detailing::None | Detailing::EveryGroup => false,
                    Detailing::SignsOfLife => !group.verdict.is_finished(),
                    Detailing::Full => true,
                };
                let is_known = group.seen.activity.filled_bucket != Probe::NotMade;
                asked.extend((is_described && !is_known).then(|| Question::Objects(id.clone())));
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
    (group.authority == Authority::Operator
        && waits
        && !rules.request.is_bookings_scan()
        && !group.rests_on_quiet_buckets())
    .then(|| Question::RecentWrites(group.id().clone()))
}

fn is_waiting(step: &Step) -> bool {
    matches!(step.decision, Decision::Keep(_)) && step.due_at.is_some()
}

/// Whether some group's teardown is beginning or under way. One that is merely kept is no reason
/// to list every volume and node each minute.
fn needs_leftovers(drafts: &[GroupPlan], snapshot: &Snapshot, caps: &Caps) -> bool {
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
            .any(|group| is_going(group) || caps.has_begun(group.id()) || is_newly_finished(group))
}

/// Listing accounts takes 64 MiB, so a scan that did not begin with it asks only when a group's
/// teardown is beginning or under way. A group that merely waits does not count.
fn may_lose_accounts(group: &GroupPlan, snapshot: &Snapshot, caps: &Caps) -> bool {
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
    is_awaited || (is_entitled && (group.has_writes() || caps.has_begun(id) || wait_begins))
}
