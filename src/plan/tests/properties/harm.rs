//! The guarantee, checked by what is lost and not by how it was decided. The generator knows which
//! groups are truly needed. It makes their records wrong in every way and at any pace, and puts them
//! right within the wait. Nothing needed may go, and in the end nothing else may stay.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{TestCaseError, TestError};

use super::*;

const WEEK: i64 = 7 * DAY;

#[derive(Clone, Debug)]
enum Episode {
    /// What really happens to a group, truly recorded.
    Truth(usize, Change),
    Backup,
    /// An upset, and the minutes until the next scan.
    Ordinary(Upset, i64),
    /// The same with wrong records, which are put right within so many minutes.
    Mistake(Vec<(Damage, Upset, i64)>, i64),
}

/// What can happen at any time, whatever the records say.
#[derive(Clone, Copy, Debug)]
enum Upset {
    None,
    /// The runs that are under way are between two steps, or have a pod in that state.
    Step(Option<PodState>),
    Restart,
    Stop,
    PauseOrResume,
    Skew(i64),
}

/// What a script, a migration or a restore can do: to one group's records, or with `None` to all.
#[derive(Clone, Debug)]
enum Damage {
    None,
    SetStates(Option<usize>, Option<RecordKind>, State),
    SetOneState(usize, State),
    ShiftDates(i64),
    Drop(Option<RecordKind>),
    DropOpen,
    Add(RecordKind, State, i64),
    Restore(Option<RecordKind>),
    RestoreClocks,
    /// An operator releases the wrong group, without `--now`, and later takes that back with `keep`.
    Release(usize),
}

fn episodes() -> impl Strategy<Value = Episode> {
    let (heard, storage) = (Missed { execution: false, bookings: false }, Storage::Here);
    let truth = prop_oneof![
        3 => select(vec![5, DAY, 30 * DAY]).prop_map(move |lead| Change::Book { lead, state: Scheduled, storage }),
        3 => Just(Change::Launch { state: Started, missed: heard }),
        2 => any::<bool>().prop_map(move |bookings| Change::End { state: Success, missed: Missed { bookings, ..heard } }),
    ];
    let pace = || select(vec![0, 1, 30, 200, 700, 1400, 3 * DAY]);
    let within = select(vec![DAY, DAY, DAY, WEEK]);
    prop_oneof![
        8 => (0..GROUPS, truth).prop_map(|(group, change)| Episode::Truth(group, change)),
        2 => Just(Episode::Backup),
        4 => (upsets(), pace()).prop_map(|(upset, minutes)| Episode::Ordinary(upset, minutes)),
        4 => (vec((damages(), upsets(), pace()), 1..8), within).prop_map(|(steps, within)| Episode::Mistake(steps, within)),
    ]
}

fn upsets() -> impl Strategy<Value = Upset> {
    let steps =
        [None, None, Some(PodState::Waiting), Some(PodState::Ended), Some(PodState::Running)];
    prop_oneof![
        4 => Just(Upset::None),
        4 => select(steps.to_vec()).prop_map(Upset::Step),
        3 => select(vec![Upset::Restart, Upset::Restart, Upset::Stop, Upset::PauseOrResume]),
        1 => select(vec![-30 * DAY, 0, 30 * DAY]).prop_map(Upset::Skew),
    ]
}

fn damages() -> impl Strategy<Value = Damage> {
    use prop::option::of;
    let state = || prop_oneof![3 => select(CLOSED.to_vec()), 1 => select([&WAITING[..], &RUNNING].concat())];
    let kind = || select(vec![RecordKind::Booking, RecordKind::Execution]);
    let minutes = || select(vec![-30 * DAY, -2 * DAY, -90, 0, 90]);
    prop_oneof![
        3 => Just(Damage::None),
        4 => (of(0..GROUPS), of(kind()), state()).prop_map(|(group, kind, state)| Damage::SetStates(group, kind, state)),
        1 => (0..6_usize, state()).prop_map(|(row, state)| Damage::SetOneState(row, state)),
        2 => minutes().prop_map(Damage::ShiftDates),
        1 => of(kind()).prop_map(Damage::Drop),
        1 => Just(Damage::DropOpen),
        1 => (kind(), state(), minutes()).prop_map(|(kind, state, start)| Damage::Add(kind, state, start)),
        3 => of(kind()).prop_map(Damage::Restore),
        2 => Just(Damage::RestoreClocks),
        3 => (0..GROUPS).prop_map(Damage::Release),
    ]
}

/// The peer, and what only the generator knows.
struct Trial<'a> {
    peer: Peer,
    backup: Peer,
    /// The true records, while the peer's are wrong.
    truth: Option<[Vec<Row>; GROUPS]>,
    /// The groups that are wrongly released, which may cost them all but their data.
    released: BTreeSet<usize>,
    met: &'a mut Situations,
}

impl Trial<'_> {
    fn play(&mut self, episode: &Episode) -> Result<(), String> {
        let now = self.peer.now;
        match episode {
            Episode::Truth(group, change) => {
                self.peer.groups[*group].change(change, *group == 0, now)
            }
            // Old clocks are told by the daemon's time beside them, once that is an hour old.
            Episode::Backup if self.peer.has_daemon => {
                self.scan(false)?;
                self.backup = self.peer.clone();
                self.peer.wait(61);
            }
            Episode::Backup => {}
            Episode::Ordinary(upset, minutes) => {
                self.upset(*upset);
                self.peer.wait(*minutes);
                self.scan(false)?;
            }
            Episode::Mistake(steps, within) => {
                self.truth = Some(self.peer.groups.each_ref().map(|group| group.rows.clone()));
                // Old clocks get a day, and not a week.
                let restores_clocks =
                    steps.iter().any(|(damage, ..)| matches!(damage, Damage::RestoreClocks));
                let repaired = now + if restores_clocks { DAY } else { *within } - 1;
                for (damage, upset, minutes) in steps {
                    self.inflict(damage);
                    self.upset(*upset);
                    self.scan(self.peer.now - now >= DAY)?;
                    self.peer.wait((*minutes).min(repaired - self.peer.now));
                    self.scan(self.peer.now - now >= DAY)?;
                }
                for (group, rows) in self.peer.groups.iter_mut().zip(self.truth.take().unwrap()) {
                    group.rows = rows;
                }
                self.take_back_releases();
                self.scan(false)?;
            }
        }
        Ok(())
    }

    fn is_needed(&self, group: &Group) -> bool {
        let rows = self.truth.as_ref().map_or(&group.rows, |truth| &truth[group.index]);
        let is_to_come =
            |row: &Row| group.runs[row.run] == Run::Booked && row.start > self.peer.now;
        group.is_under_way() || rows.iter().any(is_to_come)
    }

    /// With `only_data`, the records have been wrong for over a day, which may cost the rest.
    fn scan(&mut self, only_data: bool) -> Result<(), String> {
        let written = self.peer.scan(Faults::default());
        for (group, written) in self.peer.groups.iter().zip(written) {
            let is_data = |id: &&ResourceId| matches!(id.kind, Kind::Volume | Kind::Bucket);
            let is_released = self.released.contains(&group.index);
            let lost = written.deleted.iter().find(|id| !(only_data || is_released) || is_data(id));
            match (self.is_needed(group), lost) {
                (true, Some(lost)) => return Err(format!("{lost} was still needed")),
                (true, None) if is_released && !written.deleted.is_empty() => {
                    self.met.add("released, and its data saved")
                }
                (true, None) if group.clock.is_some() => {
                    self.met.add(if only_data {
                        "data saved"
                    } else if group.has_pod {
                        "saved"
                    } else {
                        "saved without a pod"
                    });
                }
                (true, None) | (false, _) => {}
            }
        }
        Ok(())
    }

    fn upset(&mut self, upset: Upset) {
        let (now, peer) = (self.peer.now, &mut self.peer);
        match upset {
            Upset::None => {}
            Upset::Step(state) => {
                for group in peer.groups.iter_mut().filter(|group| group.is_under_way()) {
                    (group.has_pod, group.pod_state, group.launched_at) =
                        (state.is_some(), state, now);
                }
            }
            Upset::Restart => {
                (peer.has_daemon, peer.started, peer.memory) = (true, now, Memory::default())
            }
            Upset::Stop => (peer.has_daemon, peer.memory) = (false, Memory::default()),
            Upset::Skew(minutes) => peer.skew = minutes,
            Upset::PauseOrResume if self.resume() => {}
            Upset::PauseOrResume => {
                self.order(Directive::Pause { until: None, tripped_by: Vec::new() })
            }
        }
    }

    fn order(&mut self, directive: Directive) {
        let given = World { orders: self.peer.orders.clone(), ..world() }.at(at(self.peer.now));
        self.peer.orders = given.ordered(directive).orders;
    }

    /// Says whether there was a pause.
    fn resume(&mut self) -> bool {
        let now = at(self.peer.now);
        let pause =
            self.peer.orders.iter_mut().find(|order| order.group().is_none() && order.stands(now));
        pause
            .map(|pause| (pause.ended, pause.ended_at) = (Some(Ending::Countermanded), Some(now)))
            .is_some()
    }

    /// `keep` ends each release for good. It is cleared at once, so that it shelters nothing more.
    fn take_back_releases(&mut self) {
        let standing =
            self.peer.orders.iter_mut().filter(|it| it.group().is_some() && it.ended.is_none());
        standing.for_each(|release| release.ended = Some(Ending::Countermanded));
        self.released.clear();
    }

    fn inflict(&mut self, damage: &Damage) {
        if let Damage::Release(index) = *damage
            && let Some(release) =
                self.peer.read(&self.peer.groups[index], None).release(Preview::default())
        {
            self.order(release);
            self.released.insert(index);
        }
        let now = self.peer.now;
        let is_hit = |row: &Row, kind: Option<RecordKind>| kind.is_none_or(|kind| row.kind == kind);
        for (group, backup) in self.peer.groups.iter_mut().zip(&self.backup.groups) {
            let rows = &mut group.rows;
            match *damage {
                Damage::None | Damage::Release(_) => {}
                Damage::SetStates(Some(other), ..) if other != group.index => {}
                Damage::SetStates(_, kind, state) => rows
                    .iter_mut()
                    .filter(|row| is_hit(row, kind))
                    .for_each(|row| row.state = state),
                Damage::SetOneState(row, state) => {
                    rows.iter_mut().skip(row).take(1).for_each(|row| row.state = state)
                }
                Damage::ShiftDates(by) => rows.iter_mut().for_each(|row| row.start += by),
                Damage::Drop(kind) => rows.retain(|row| !is_hit(row, kind)),
                Damage::DropOpen => rows.retain(|row| CLOSED.contains(&row.state)),
                Damage::Add(kind, state, start) => rows.push(Row {
                    kind,
                    state,
                    start: now + start,
                    storage: Storage::Here,
                    run: 0,
                }),
                Damage::Restore(kind) => {
                    rows.retain(|row| !is_hit(row, kind));
                    rows.extend(backup.rows.iter().filter(|row| is_hit(row, kind)));
                }
                Damage::RestoreClocks => {
                    (group.rows, group.clock) = (backup.rows.clone(), backup.clock);
                    self.peer.attendance = self.backup.attendance;
                }
            }
        }
    }

    /// Ends every run, lets the longest waits pass, and fails if anything is left.
    fn wind_down(&mut self) -> Result<(), String> {
        self.resume();
        self.upset(Upset::Restart);
        self.upset(Upset::Skew(0));
        for group in &mut self.peer.groups {
            group.end_all_runs();
            group.rows.iter_mut().for_each(|row| row.state = Cancelled);
        }
        for minutes in [1, WEEK, DAY, WEEK, 1, 1] {
            self.peer.wait(minutes);
            self.scan(false)?;
        }
        let resources = self.peer.groups.iter().flat_map(|group| &group.resources);
        let mut left = resources.filter(|it| it.owned && it.detail != Detail::Node { ready: true });
        left.next().map_or(Ok(()), |left| Err(format!("{} was left behind", left.id)))
    }
}

fn try_timelines(retention: Retention) -> Result<Situations, TestError<Vec<Episode>>> {
    let settings = Settings {
        retention,
        failed_retention: retention,
        teardowns_per_scan: GROUPS,
        is_provider: [true, false],
    };
    let met = RefCell::new(Situations::default());
    TestRunner::new(seeded(400)).run(&vec(episodes(), 0..25), |episodes| {
        let mut peer = Peer::play(&History { settings, events: Vec::new() }, |_, _| {});
        peer.scan(Faults::default());
        let mut trial = Trial {
            backup: peer.clone(),
            peer,
            truth: None,
            released: BTreeSet::new(),
            met: &mut met.borrow_mut(),
        };
        let played = episodes.iter().try_for_each(|episode| trial.play(episode));
        played.and_then(|()| trial.wind_down()).map_err(TestCaseError::fail)
    })?;
    Ok(met.into_inner())
}

#[test]
fn mistake_that_is_put_right_within_the_wait_costs_nothing_and_nothing_else_stays() {
    let met = try_timelines(default_waits()).unwrap_or_else(|failure| panic!("{failure}"));
    met.assert_reached(&[
        "saved",
        "saved without a pod",
        "data saved",
        "released, and its data saved",
    ]);
}

#[test]
fn the_same_timelines_do_harm_without_the_waits() {
    let failure = try_timelines(retention(0, 0, 0)).unwrap_err().to_string();
    assert!(failure.contains("was still needed"), "{failure}");
}
