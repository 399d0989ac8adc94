//! What must hold over any history of runs, missed events, failed reads, failed deletes and
//! restarts. Each property also counts the situations that it met, and fails if the histories
//! stop reaching one, so that it cannot pass by having nothing to check.

mod history;
mod oracle;
mod simulator;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::test_runner::TestRunner;

use self::history::*;
use self::oracle::Oracle;
use self::simulator::*;
use super::*;
use crate::testing::seeded;

/// What is destroyed when the namespace goes.
const IN_NAMESPACE: [Kind; 5] =
    [Kind::Secret, Kind::Target, Kind::Source, Kind::Namespace, Kind::Claim];

#[derive(Debug, Default)]
struct Tally(BTreeMap<String, usize>);

impl Tally {
    fn met(&mut self, situation: impl ToString) {
        *self.0.entry(situation.to_string()).or_default() += 1;
    }

    #[track_caller]
    fn assert_met(&self, situations: &[&str]) {
        for situation in situations {
            let count = self.0.get(*situation).copied().unwrap_or_default();
            assert!(count >= 5, "too few histories reach {situation:?}: {self:?}");
        }
    }
}

fn for_any_history(cases: u32, check: impl Fn(&History, &mut Tally)) -> Tally {
    let tally = RefCell::default();
    let outcome = TestRunner::new(seeded(cases)).run(&histories(), |history| {
        check(&history, &mut tally.borrow_mut());
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    tally.into_inner()
}

/// Checks each group as it stands before each scan of each history.
fn for_any_scan(cases: u32, check: impl Fn(&Peer, &Group, Faults, &mut Tally)) -> Tally {
    for_any_history(cases, |history, tally| {
        Peer::play(history, |peer, faults| {
            peer.groups.iter().for_each(|group| check(peer, group, faults, tally));
        });
    })
}

fn expired_by(world: &World) -> Vec<Expiry> {
    match world.expiries() {
        (due, None) => due,
        (_, Some(_)) => Vec::new(),
    }
}

fn deleted_by(world: &World) -> BTreeSet<ResourceId> {
    let steps = world.expired().steps().into_iter();
    steps.filter(|step| step.decision == Decision::Delete).map(|step| step.resource.id).collect()
}

#[test]
fn verdicts_and_expiries_are_those_of_the_design() {
    let tally = for_any_scan(300, |peer, group, _, tally| {
        let (world, mut oracle) = (peer.read(group, None), Oracle::of(peer, group));
        assert_eq!(world.verdict().is_finished(), oracle.is_finished());
        let expired = expired_by(&world).into_iter().map(|expiry| (expiry.booking, expiry.to));
        assert_eq!(Vec::from_iter(expired), oracle.expire());

        tally.met(world.label());
        let (due, wait) = world.expiries();
        if !due.is_empty() {
            tally.met(wait.map_or("expired", |reason| reason.code()));
        }
    });
    tally.assert_met(&["unknown", "live", "stale", "finished"]);
    tally.assert_met(&["expired", "overrunning", "signs_of_life", "warming_up"]);
}

#[test]
fn nothing_of_a_live_unknown_or_kept_group_is_ever_deleted() {
    let tally = for_any_scan(400, |peer, group, faults, tally| {
        let (world, mut oracle) = (peer.read(group, faults.read), Oracle::of(peer, group));
        oracle.expire();
        let whole_group = [
            (group.is_under_way(), "under way"),
            (!world.records.unreadable.is_empty(), "unknown"),
            (!oracle.is_finished(), "live"),
        ];
        let hold = whole_group.into_iter().find_map(|(applies, why)| applies.then_some(why));
        let deleted = deleted_by(&world);
        for resource in &group.resources {
            let protection = hold.or_else(|| oracle.protection(resource));
            if deleted.contains(&resource.id) {
                assert_eq!(protection, None, "{} is deleted", resource.id);
                tally.met(resource.kind());
            } else if let Some(why) = protection {
                tally.met(why);
            }
        }
    });
    tally.assert_met(&["secret", "target", "source", "namespace", "binding", "node"]);
    tally.assert_met(&["volume", "account", "bucket"]);
    tally.assert_met(&["under way", "unknown", "live", "retained", "not hosted", "claimed"]);
    tally.assert_met(&["marked", "namespace marked", "content marked", "deleted already"]);
}

#[test]
fn failed_read_never_leads_to_more_than_a_good_one() {
    let tally = for_any_scan(200, |peer, group, _, tally| {
        let good = peer.read(group, None);
        let (may_expire, may_delete) = (expired_by(&good), deleted_by(&good));
        for failure in failed_reads() {
            let bad = peer.read(group, Some(failure));
            let (expired, deleted) = (expired_by(&bad), deleted_by(&bad));
            assert!(expired.iter().all(|expiry| may_expire.contains(expiry)), "{failure:?}");
            assert!(deleted.is_subset(&may_delete), "{failure:?} deletes {deleted:?}");
            if deleted != may_delete {
                tally.met(format!("{failure:?}"));
            }
        }
    });
    tally.assert_met(&["Pods", "Objects", "Peer", "Record(0)", "Record(2)"]);
    tally.assert_met(&["Resource(Secret)", "Resource(Bucket)"]);
}

#[test]
fn order_of_records_and_resources_does_not_matter() {
    let tally = for_any_scan(200, |peer, group, faults, tally| {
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
            tally.met(if deleted_by(&world).is_empty() { "kept" } else { "deleted" });
        }
    });
    tally.assert_met(&["kept", "deleted"]);
}

#[test]
fn site_converges_once_the_faults_stop() {
    let tally = for_any_history(200, |history, tally| {
        let mut peer = Peer::play(history, |_, _| {});
        let before = peer.groups.each_ref().map(|group| group.resources.len());
        peer.groups.iter_mut().for_each(Group::end_all_runs);
        // One scan starts the clocks. Then each group takes two, as a volume follows its claim.
        for _ in 0..1 + 2 * GROUPS {
            peer.wait(2 * 60);
            peer.scan(Faults::default());
        }
        peer.wait(1);

        for (group, before) in peer.groups.iter().zip(before) {
            let (world, oracle) = (peer.read(group, None), Oracle::of(&peer, group));
            assert_eq!(world.expiries().0, []);
            assert_eq!(deleted_by(&world), BTreeSet::new());
            assert_eq!(oracle.is_finished(), !group.runs.is_empty());
            for resource in &group.resources {
                assert!(oracle.protection(resource).is_some(), "{} is left behind", resource.id);
            }
            if group.resources.iter().any(|resource| resource.is(Kind::Namespace)) {
                tally.met("kept by a marker");
            } else if group.resources.len() < before {
                tally.met("torn down");
            }
        }
    });
    tally.assert_met(&["torn down", "kept by a marker"]);
}
