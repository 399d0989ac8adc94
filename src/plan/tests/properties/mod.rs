//! What must hold over any history of runs, missed events, failed reads, failed deletes and
//! restarts. Each property also counts the situations that it met, and fails if the histories
//! stop reaching one, so that it cannot pass by having nothing to check.

mod harm;
mod history;
mod oracle;
mod scanner;
mod simulator;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::test_runner::TestRunner;

use self::history::*;
use self::oracle::Oracle;
use self::simulator::*;
use super::*;
use crate::model::journal::{Action, Outcome, Unsettled};
use crate::testing::seeded;

/// What is destroyed when the namespace goes.
const IN_NAMESPACE: [Kind; 5] =
    [Kind::Secret, Kind::Target, Kind::Source, Kind::Namespace, Kind::Claim];

#[derive(Debug, Default)]
struct Situations(BTreeMap<String, usize>);

impl Situations {
    fn add(&mut self, situation: impl ToString) {
        *self.0.entry(situation.to_string()).or_default() += 1;
    }

    #[track_caller]
    fn assert_reached(&self, situations: &[&str]) {
        for situation in situations {
            let count = self.0.get(*situation).copied().unwrap_or_default();
            assert!(count >= 5, "too few histories reach {situation:?}: {self:?}");
        }
    }
}

fn for_any_history(cases: u32, check: impl Fn(&History, &mut Situations)) -> Situations {
    let met = RefCell::default();
    let outcome = TestRunner::new(seeded(cases)).run(&histories(), |history| {
        check(&history, &mut met.borrow_mut());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    met.into_inner()
}

/// Checks each group as it stands before each scan of each history.
fn for_any_scan(cases: u32, check: impl Fn(&Peer, &Group, Faults, &mut Situations)) -> Situations {
    for_any_history(cases, |history, met| {
        Peer::play(history, |peer, faults| {
            peer.groups.iter().for_each(|group| check(peer, group, faults, met));
        });
    })
}

/// What a scan with room under its cap would write for the group now.
fn written(peer: &Peer, group: &Group, read: Option<FailedRead>) -> scanner::Written {
    let mut peer = peer.clone();
    // Retries get only their place's share of it, and there are two places.
    peer.settings.teardowns_per_scan = 2 * GROUPS;
    std::mem::take(&mut peer.scan(Faults { read, delete: None })[group.index])
}

#[test]
fn verdicts_and_expiries_are_those_of_the_design() {
    let met = for_any_scan(300, |peer, group, _, met| {
        let (world, mut oracle) = (peer.read(group, None), Oracle::of(peer, group));
        assert_eq!(world.verdict().is_finished(), oracle.is_finished());
        assert_eq!(written(peer, group, None).expired, oracle.expire());

        met.add(world.label());
        let (due, wait) = world.expiries();
        if !due.is_empty() {
            met.add(wait.map_or("expired", |reason| reason.code()));
        }
    });
    met.assert_reached(&["unknown", "live", "stale", "finished"]);
    met.assert_reached(&["expired", "overrunning", "signs_of_life", "warming_up"]);
}

#[test]
fn nothing_of_a_live_unknown_or_kept_group_is_ever_deleted() {
    let met = for_any_scan(400, |peer, group, faults, met| {
        let (world, mut oracle) = (peer.read(group, faults.read), Oracle::of(peer, group));
        oracle.expire();
        let whole_group = [
            (group.is_under_way(), "under way"),
            (!world.records.unreadable.is_empty(), "unknown"),
            (!oracle.is_finished(), "live"),
        ];
        let hold = whole_group.into_iter().find_map(|(applies, why)| applies.then_some(why));
        let deleted = written(peer, group, faults.read).deleted;
        for resource in &group.resources {
            let protection = hold.or_else(|| oracle.protection(resource));
            if deleted.contains(&resource.id) {
                assert_eq!(protection, None, "{} is deleted", resource.id);
                met.add(resource.kind());
            } else if let Some(why) = protection {
                met.add(why);
            }
        }
    });
    met.assert_reached(&["target", "source", "namespace", "binding", "node"]);
    met.assert_reached(&["volume", "account", "bucket"]);
    met.assert_reached(&["under way", "unknown", "live", "retained", "not hosted", "claimed"]);
    met.assert_reached(&["marked", "namespace marked", "content marked", "deleted already"]);
}

#[test]
fn failed_read_never_leads_to_more_than_a_good_one() {
    let met = for_any_scan(100, |peer, group, _, met| {
        let scanner::Written { expired: may_expire, deleted: may_delete } =
            written(peer, group, None);
        for failure in failed_reads() {
            let scanner::Written { expired, deleted } = written(peer, group, Some(failure));
            assert!(expired.iter().all(|expiry| may_expire.contains(expiry)), "{failure:?}");
            assert!(deleted.is_subset(&may_delete), "{failure:?} deletes {deleted:?}");
            if deleted != may_delete {
                met.add(format!("{failure:?}"));
            }
        }
    });
    met.assert_reached(&["Pods", "Objects", "Peer", "Record(0)", "Record(2)"]);
    met.assert_reached(&["Resource(Secret)", "Resource(Bucket)"]);
}

#[test]
fn order_of_records_and_resources_does_not_matter() {
    let met = for_any_scan(200, |peer, group, faults, met| {
        let mut world = peer.read(group, faults.read);
        if !world.records.unreadable.is_empty() {
            world = world.unreadable(RecordKind::Booking);
        }
        let mut shuffled = world.clone();
        let mut rng = fastrand::Rng::with_seed(peer.now.unsigned_abs());
        rng.shuffle(&mut shuffled.records.bookings);
        rng.shuffle(&mut shuffled.records.executions);
        rng.shuffle(&mut shuffled.records.unreadable);
        rng.shuffle(&mut shuffled.resources);

        assert_eq!(shuffled.verdict(), world.verdict());
        assert_eq!(shuffled.expiries(), world.expiries());
        assert_eq!(shuffled.next_clock(), world.next_clock());
        assert_eq!(shuffled.expired().steps(), world.expired().steps());
        if shuffled.records != world.records {
            let deletes =
                world.expired().steps().iter().any(|step| step.decision == Decision::Delete);
            met.add(if deletes { "deleted" } else { "kept" });
        }
    });
    met.assert_reached(&["kept", "deleted"]);
}

#[test]
fn site_converges_once_the_faults_stop() {
    let met = for_any_history(200, |history, met| {
        let mut peer = Peer::play(history, |_, _| {});
        let before = peer.groups.each_ref().map(|group| group.resources.len());
        peer.groups.iter_mut().for_each(Group::end_all_runs);
        // One scan starts the clocks. Then each group takes two, as a volume follows its claim.
        for _ in 0..1 + 2 * GROUPS {
            peer.wait(2 * 60);
            peer.scan(Faults::default());
        }
        peer.wait(1);
        peer.scan(Faults::default());

        for (group, before) in peer.groups.iter().zip(before) {
            let (world, oracle) = (peer.read(group, None), Oracle::of(&peer, group));
            assert_eq!(world.expiries().0, []);
            assert_eq!(written(&peer, group, None).deleted, BTreeSet::new());
            let is_over = |entry: &Unsettled| match &entry.action {
                Action::Delete { resource }
                    if group.resources.iter().any(|it| it.id == *resource) =>
                {
                    entry.outcome != Outcome::Done
                }
                _ => entry.outcome == Outcome::Done,
            };
            assert!(
                group.journal.values().all(is_over),
                "the journal is wrong: {:?}",
                group.journal
            );
            assert_eq!(oracle.is_finished(), !group.runs.is_empty());
            for resource in &group.resources {
                assert!(oracle.protection(resource).is_some(), "{} is left behind", resource.id);
            }
            if group.resources.iter().any(|resource| resource.is(Kind::Namespace)) {
                met.add("kept by a marker");
            } else if group.resources.len() < before {
                met.add("torn down");
            }
        }
    });
    met.assert_reached(&["torn down", "kept by a marker"]);
}
