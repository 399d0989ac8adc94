//! What must hold over any history of runs, missed events, failed reads, failed deletes and
//! restarts. Each property also counts the situations that it met, and fails if the histories
//! stop reaching one, so that it cannot pass by having nothing to check.

mod harm;
mod history;
mod promises;
mod scanner;
mod simulator;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::test_runner::TestRunner;

use self::history::*;
use self::scanner::{Scan, Written};
use self::simulator::*;
use super::*;
use crate::testing::seeded;

/// What is destroyed when the namespace goes.
const IN_NAMESPACE: [Kind; 6] =
    [Kind::Secret, Kind::Target, Kind::Source, Kind::Namespace, Kind::Claim, Kind::Snapshot];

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

/// Checks each run as it stands before each scan of each history.
fn for_any_scan(cases: u32, check: impl Fn(&Peer, &Group, Faults, &mut Situations)) -> Situations {
    for_any_history(cases, |history, met| {
        Peer::play(history, |peer, faults| {
            peer.groups.iter().for_each(|group| check(peer, group, faults, met));
        });
    })
}

/// What a scan with room under its cap would write for the run now.
fn written(peer: &Peer, group: &Group, read: Option<FailedRead>) -> Written {
    let mut peer = peer.clone();
    // Retries get only their place's share of it, and there are two places.
    peer.settings.teardowns_per_scan = 2 * GROUPS;
    std::mem::take(&mut peer.scan(Scan::Command, Faults { read, ..Faults::default() })[group.index])
}

#[test]
fn nothing_of_a_running_unreadable_or_marked_group_is_ever_deleted() {
    let met = for_any_scan(200, |peer, group, faults, met| {
        let is_unreadable = !peer.read(group, faults.read).records.unreadable.is_empty();
        let is_to_come = |row: &Row| WAITING.contains(&row.state) && row.start > peer.now;
        let whole_group = [
            (group.is_under_way(), "under way"),
            (is_unreadable, "unknown"),
            (
                group.rows.iter().any(|row| group.runs[row.run] == Run::Booked && is_to_come(row)),
                "to come",
            ),
        ];
        let hold = whole_group.into_iter().find_map(|(applies, why)| applies.then_some(why));
        let deleted = written(peer, group, faults.read).deleted;
        for resource in &group.resources {
            let protection = hold.or_else(|| peer.protection(group, resource));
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
    met.assert_reached(&["under way", "unknown", "to come", "not hosted"]);
    met.assert_reached(&["marked", "namespace marked", "content marked", "deleted already"]);
}

#[test]
fn failed_read_never_leads_to_more_than_a_good_one() {
    let met = for_any_scan(120, |peer, group, _, met| {
        let Written { expired: may_expire, deleted: may_delete } = written(peer, group, None);
        for failure in failed_reads() {
            let Written { expired, deleted } = written(peer, group, Some(failure));
            assert!(expired.iter().all(|expiry| may_expire.contains(expiry)), "{failure:?}");
            assert!(deleted.is_subset(&may_delete), "{failure:?} deletes {deleted:?}");
            if deleted != may_delete {
                met.add(format!("{failure:?}"));
            }
        }
    });
    met.assert_reached(&["Pods", "Objects", "Peer", "Record(0)", "Record(2)"]);
    met.assert_reached(&["Resource(Secret)", "Resource(Bucket)", "Writes", "Server"]);
}

#[test]
fn order_of_records_and_resources_does_not_matter() {
    let met = for_any_scan(200, |peer, group, faults, met| {
        let mut world = World { timers: group.timers.clone(), ..peer.read(group, faults.read) };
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
        assert_eq!(shuffled.group_plan().timers, world.group_plan().timers);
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
        // One scan starts the clocks. Then each run takes two, as a volume follows its claim.
        for _ in 0..2 + 2 * GROUPS {
            peer.wait(2 * 60, None);
            peer.scan(Scan::Bookings, Faults::default());
            peer.scan(Scan::Infra, Faults::default());
        }

        assert_eq!(peer.left_behind(), None);
        for (group, before) in peer.groups.iter().zip(before) {
            let world = peer.read(group, None);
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
            assert_eq!(world.verdict().is_finished(), !group.runs.is_empty());
            if group.resources.iter().any(|resource| resource.is(Kind::Namespace)) {
                met.add("kept by a marker");
            } else if group.resources.len() < before {
                met.add("torn down");
            }
        }
    });
    met.assert_reached(&["torn down", "kept by a marker"]);
}
