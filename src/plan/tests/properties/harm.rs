//! The guarantees, checked by what is lost and not by how it was decided. The generator knows which
//! runs are truly needed. It makes their records wrong in every way and at any pace, and corrects
//! them in time. Meanwhile buckets are written, settings change, keeps, markers, pauses and other
//! users of a disk come and go, and the daemon and MinIO go down.
//!
//! - Nothing that is needed or protected is deleted.
//! - Every deletion was shown by `list` a warning period before, unless an operator skipped that.
//! - Nothing is deleted within its retention period of a write to the run's bucket.
//! - On an unattended site, a run without a pod or a write may be deleted although its records are
//!   open, but only after `retention.stale`. A rule's longer retention is obeyed.
//! - All that is not protected is deleted in the end, even with an hour's downtime each night.
//!
//! `FUZZ_CASES` asks for that many new timelines in place of the fixed ones.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestCaseError, TestError};

use super::promises::Reader;
use super::*;
use crate::testing::fuzzing;

const WEEK: i64 = 7 * DAY;

#[derive(Clone, Debug)]
enum Episode {
    /// What really happens to a run, truly recorded.
    Truth(usize, Change),
    Backup,
    Ordinary(Step),
    /// An operator releases a run that is over, with `--now` or without.
    Release {
        group: usize,
        now: bool,
    },
    Backdate,
    /// That run ends. Its records stay open, or they are deleted.
    Abandon {
        group: usize,
        keeps_records: bool,
    },
    /// The records are wrong, and are corrected within so many minutes.
    Mistake(Vec<(Damage, Step)>, i64),
}

/// An upset and the scans that see it, then so many minutes, and one more scan.
#[derive(Clone, Copy, Debug)]
struct Step {
    upset: Upset,
    is_infra_first: bool,
    minutes: i64,
}

/// What can happen at any time, whatever the records say.
#[derive(Clone, Copy, Debug)]
enum Upset {
    None,
    /// The runs that are under way are between two steps, or have a pod in that state.
    Pods(Option<PodState>),
    Restart,
    /// Only commands scan, until the next restart.
    Stop,
    /// The daemon is off for the minutes of this step.
    Downtime,
    /// MinIO is, and for the scans that begin this step too.
    Outage,
    /// For that many minutes, or until the next of these.
    PauseOrResume(Option<i64>),
    Skew(i64),
    Write(usize),
    /// In the scan that ends this step, between its decisions and its deletes.
    LateWrite,
    /// The scan that ends this step cannot delete this kind.
    Refuse(Kind),
    /// A keep for that many minutes or without an end, or else `keep --clear` if there is one.
    KeepOrClear(usize, Option<i64>),
    /// The same with a marker on the resource at that index.
    MarkOrUnmark(usize, usize, Option<i64>),
    ToggleSharing(usize),
    Retain(Length),
    /// `peer.id` is removed from the settings, or comes back.
    TogglePeer,
    ToggleUnattended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Length {
    Short,
    Usual,
    Long,
}

/// What a script, a migration or a restore can do: to one run's records, or with `None` to all.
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
    /// An operator releases the wrong run, without `--now`, and later takes that back with `keep`.
    Release(usize),
}

fn episodes() -> impl Strategy<Value = Episode> {
    let (heard, storage) = (Missed { execution: false, bookings: false }, Storage::Here);
    let truth = prop_oneof![
        3 => select(vec![5, DAY, 30 * DAY]).prop_map(move |lead| Change::Book { lead, state: Scheduled, storage }),
        3 => Just(Change::Launch { state: Started, missed: heard }),
        2 => any::<bool>().prop_map(move |bookings| Change::End { state: Success, missed: Missed { bookings, ..heard } }),
    ];
    let within = select(vec![DAY, DAY, DAY, WEEK]);
    prop_oneof![
        5 => (0..GROUPS, truth).prop_map(|(group, change)| Episode::Truth(group, change)),
        2 => Just(Episode::Backup),
        12 => steps().prop_map(Episode::Ordinary),
        1 => (0..GROUPS, any::<bool>()).prop_map(|(group, now)| Episode::Release { group, now }),
        1 => Just(Episode::Backdate),
        1 => (0..GROUPS, any::<bool>()).prop_map(|(group, keeps_records)| Episode::Abandon { group, keeps_records }),
        3 => (vec((damages(), steps()), 1..6), within).prop_map(|(steps, within)| Episode::Mistake(steps, within)),
    ]
}

/// Each begins with two runs under way. One may have data in its namespace, and one may have ended.
fn timelines() -> impl Strategy<Value = Vec<Episode>> {
    let (missed, storage) = (Missed { execution: false, bookings: false }, Storage::Here);
    let begin = (0..GROUPS).flat_map(move |group| {
        let book = Change::Book { lead: 0, state: Scheduled, storage };
        [book, Change::Launch { state: Started, missed }].map(|it| Episode::Truth(group, it))
    });
    let maybe = |changes: Vec<Change>| {
        let truth = (0..GROUPS, select(changes)).prop_map(|(group, it)| Episode::Truth(group, it));
        prop::option::weighted(0.75, truth)
    };
    let data = maybe(vec![Change::Snapshot, Change::DeletePolicy]);
    let end = maybe(vec![Change::End { state: Success, missed }]);
    (data, end, vec(episodes(), 0..25)).prop_map(move |(data, end, rest)| {
        begin.clone().chain(data).chain(end).chain(rest).collect()
    })
}

fn steps() -> impl Strategy<Value = Step> {
    let pace = select(vec![0, 1, 30, 61, 200, 700, 1400, DAY, 3 * DAY, WEEK]);
    (upsets(), any::<bool>(), pace).prop_map(|(upset, is_infra_first, minutes)| Step {
        upset,
        is_infra_first,
        minutes,
    })
}

fn upsets() -> impl Strategy<Value = Upset> {
    let pods =
        [None, None, Some(PodState::Waiting), Some(PodState::Ended), Some(PodState::Running)];
    let lasting = || prop::option::of(select(vec![90, DAY, 3 * DAY, 9 * DAY]));
    prop_oneof![
        2 => Just(Upset::None),
        3 => select(pods.to_vec()).prop_map(Upset::Pods),
        4 => select(vec![Upset::Restart, Upset::Stop, Upset::Downtime, Upset::Outage]),
        2 => lasting().prop_map(Upset::PauseOrResume),
        1 => select(vec![-30 * DAY, 0, 30 * DAY]).prop_map(Upset::Skew),
        3 => select(vec![Upset::Write(0), Upset::Write(1), Upset::LateWrite]),
        1 => select(DELETED_KINDS).prop_map(Upset::Refuse),
        3 => (0..GROUPS, lasting()).prop_map(|(group, lasting)| Upset::KeepOrClear(group, lasting)),
        3 => (0..GROUPS, 0..15_usize, lasting()).prop_map(|(group, index, lasting)| Upset::MarkOrUnmark(group, index, lasting)),
        2 => select(vec![Length::Short, Length::Usual, Length::Long]).prop_map(Upset::Retain),
        1 => Just(Upset::TogglePeer),
        2 => Just(Upset::ToggleUnattended),
        2 => (0..GROUPS).prop_map(Upset::ToggleSharing),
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
    reader: Reader,
    /// The retention periods that the site has unless an upset changes them.
    usual: Retention,
    length: Length,
    /// While the peer's records are wrong: since when, and the true ones.
    mistake: Option<(i64, [Vec<Row>; GROUPS])>,
    /// The runs that are wrongly released, which may cost them all but their data.
    released: BTreeSet<usize>,
    /// When a scan could last see that each run had an unfinished pod.
    pod_seen_at: [i64; GROUPS],
    /// What has happened to each run while it waited, to count the situations.
    causes: [BTreeSet<&'static str>; GROUPS],
    met: &'a mut Situations,
}

impl Trial<'_> {
    fn play(&mut self, episode: &Episode) -> Result<(), String> {
        let now = self.peer.now;
        match episode {
            Episode::Truth(group, change) => {
                self.peer.groups[*group].change(change, *group == 0, now);
                self.scan_all(false, Faults::default())
            }
            // A restore looks like a gap once the backup is over an hour old.
            Episode::Backup => {
                self.backup = self.peer.clone();
                self.step(Step { upset: Upset::None, is_infra_first: false, minutes: 61 })
            }
            Episode::Ordinary(step) => self.step(*step),
            Episode::Release { group, .. } if self.is_needed(*group) => Ok(()),
            Episode::Release { group, now } => {
                self.release(*group, *now);
                self.scan_all(true, Faults::default())
            }
            Episode::Backdate => self.backdate(),
            Episode::Abandon { group, keeps_records } => {
                let group = &mut self.peer.groups[*group];
                group.runs.fill(Run::Over);
                group.rows.retain(|row| *keeps_records && !WAITING.contains(&row.state));
                self.scan_all(true, Faults::default())
            }
            Episode::Mistake(steps, within) => self.make_mistake(steps, *within),
        }
    }

    fn make_mistake(&mut self, steps: &[(Damage, Step)], within: i64) -> Result<(), String> {
        let rows = self.peer.groups.each_ref().map(|group| group.rows.clone());
        self.mistake = Some((self.peer.now, rows));
        self.upset(Upset::Retain(self.length));
        // Old clocks get a day, and not a week.
        let restores_clocks = steps.iter().any(|it| matches!(it.0, Damage::RestoreClocks));
        let corrected = self.peer.now + if restores_clocks { DAY } else { within } - 1;
        for (damage, step) in steps {
            self.inflict(damage);
            self.step(Step { minutes: step.minutes.min(corrected - self.peer.now), ..*step })?;
        }
        for (group, rows) in self.peer.groups.iter_mut().zip(self.mistake.take().unwrap().1) {
            group.rows = rows;
        }
        // `keep` ends a release for good. It is cleared at once, so that it protects nothing more.
        for group in std::mem::take(&mut self.released) {
            self.end_orders(Some(group), |it| matches!(it, Directive::Release(_)));
        }
        self.scan_all(false, Faults::default())
    }

    fn step(&mut self, Step { upset, is_infra_first, minutes }: Step) -> Result<(), String> {
        let read = matches!(upset, Upset::Outage).then_some(FailedRead::Server);
        self.upset(upset);
        self.scan_all(is_infra_first, Faults { read, ..Faults::default() })?;
        let is_down = matches!(upset, Upset::Downtime);
        self.peer.has_daemon &= !is_down;
        self.peer.wait(minutes, read);
        if is_down {
            self.peer.restart();
        }
        let delete = if let Upset::Refuse(kind) = upset { Some(kind) } else { None };
        let faults = Faults { read: None, delete, late_write: matches!(upset, Upset::LateWrite) };
        self.scan(if self.peer.has_daemon { Scan::Bookings } else { Scan::Command }, faults)?;
        self.reader.list(&mut self.peer, false);
        Ok(())
    }

    /// Both of the daemon's scans or one command, and then `list`.
    fn scan_all(&mut self, is_infra_first: bool, faults: Faults) -> Result<(), String> {
        let scans: &[Scan] = match (self.peer.has_daemon, is_infra_first) {
            (false, _) => &[Scan::Command],
            (true, false) => &[Scan::Bookings, Scan::Infra],
            (true, true) => &[Scan::Infra, Scan::Bookings],
        };
        scans.iter().try_for_each(|scan| self.scan(*scan, faults))?;
        self.reader.list(&mut self.peer, faults.read.is_none());
        Ok(())
    }

    fn is_needed(&self, index: usize) -> bool {
        let group = &self.peer.groups[index];
        let rows = self.mistake.as_ref().map_or(&group.rows, |(_, truth)| &truth[index]);
        let is_to_come =
            |row: &Row| group.runs[row.run] == Run::Booked && row.start > self.peer.now;
        group.is_under_way() || rows.iter().any(is_to_come)
    }

    /// Runs one scan, and checks everything that it has deleted.
    fn scan(&mut self, scan: Scan, faults: Faults) -> Result<(), String> {
        self.reader.note_settings(&self.peer);
        let mut before = self.peer.groups.clone();
        let written = self.peer.scan(scan, faults);
        for (group, Written { deleted, .. }) in before.iter_mut().zip(written) {
            if faults.late_write {
                group.write(self.peer.now);
            }
            let has_pod =
                group.is_under_way() && group.has_pod && group.pod_state != Some(PodState::Ended);
            if has_pod && scan != Scan::Bookings {
                self.pod_seen_at[group.index] = self.peer.now;
            }
            let deleted =
                Vec::from_iter(group.resources.iter().filter(|it| deleted.contains(&it.id)));
            self.check_needed(group, &deleted)?;
            for resource in deleted {
                self.check_deletion(group, resource)?;
                self.met.add(format!("deleted by {scan:?}"));
            }
        }
        Ok(())
    }

    fn check_needed(&mut self, before: &Group, deleted: &[&Resource]) -> Result<(), String> {
        let index = before.index;
        if !self.is_needed(index) {
            return Ok(());
        }
        let last_sign = before.written_at.into_iter().fold(self.pod_seen_at[index], i64::max);
        if self.peer.settings.is_unattended && self.peer.now - last_sign >= ABANDONED_AFTER {
            return Ok(());
        }
        // Records that have been wrong for over a day may cost all but the data.
        let is_late = self.mistake.as_ref().is_some_and(|(since, _)| self.peer.now - since >= DAY);
        let (group, is_released) = (&self.peer.groups[index], self.released.contains(&index));
        let mut lost = deleted.iter().map(|resource| &before.lost_with(resource).id);
        if let Some(lost) = lost.find(|id| !(is_late || is_released) || id.kind.is_data()) {
            return Err(format!("{lost} was still needed"));
        }
        match (is_late, group.has_pod) {
            _ if is_released && !deleted.is_empty() => self.met.add("released, and its data saved"),
            _ if group.timers.is_none() => {}
            (true, _) => self.met.add("data saved"),
            (false, true) => self.met.add("saved"),
            (false, false) => self.met.add("saved without a pod"),
        }
        Ok(())
    }

    /// `group` is as it was before the scan.
    fn check_deletion(&mut self, group: &Group, resource: &Resource) -> Result<(), String> {
        let (peer, id) = (&self.peer, &resource.id);
        // With no booking, a release stands in for the one that says where the storage is.
        let protection = peer.protection(group, resource).filter(|why| *why != "not hosted");
        if let Some(why) = protection.or(peer.is_paused().then_some("paused")) {
            return Err(format!("{id} was deleted, although {why}"));
        }
        self.reader.check_warning(id, peer.now, self.met)?;
        let lost = &group.lost_with(resource).id;
        if lost != id {
            self.met.add(format!("namespace deleted with a {}", lost.kind));
        }
        if let Some(written_at) = group.written_at.filter(|_| group.has_storage_here()) {
            self.reader.check_write(peer, id, written_at)?;
            self.reader.check_write(peer, lost, written_at)?;
            let is_the_teams =
                peer.settings.is_unattended && group.index == 0 && lost.kind.is_data();
            if is_the_teams
                && !self.reader.was_released(id)
                && peer.now - written_at < TEAMS_RETENTION
            {
                return Err(format!("{lost} was deleted before its rule's retention had ended"));
            }
        }
        let is_open = |row: &Row| RUNNING.contains(&row.state) && row.kind == RecordKind::Execution;
        for (applies, what) in [
            (group.rows.iter().any(is_open), "stale"),
            (group.rows.is_empty(), "unclaimed"),
            (!resource.owned, "erased"),
        ] {
            if applies && !self.reader.was_released(id) {
                self.met.add(format!("deleted unattended: {what}"));
            }
        }
        self.causes[group.index]
            .iter()
            .for_each(|cause| self.met.add(format!("deleted after {cause}")));
        Ok(())
    }

    /// Notes something that happened while a run, or with `None` any run, was waiting.
    fn note(&mut self, index: Option<usize>, cause: &'static str) {
        let is_meant = |group: &&Group| index.is_none_or(|index| index == group.index);
        for group in self.peer.groups.iter().filter(is_meant).filter(|it| it.timers.is_some()) {
            self.causes[group.index].insert(cause);
        }
    }

    fn upset(&mut self, upset: Upset) {
        let (now, peer) = (self.peer.now, &mut self.peer);
        let until = |lasting: Option<i64>| lasting.map(|minutes| at(now + minutes));
        match upset {
            Upset::None | Upset::Refuse(_) => {}
            Upset::Pods(state) => {
                for group in peer.groups.iter_mut().filter(|group| group.is_under_way()) {
                    (group.has_pod, group.pod_state, group.launched_at) =
                        (state.is_some(), state, now);
                }
            }
            Upset::Restart => peer.restart(),
            Upset::Stop => peer.has_daemon = false,
            Upset::Downtime => self.note(None, "downtime"),
            Upset::Outage => self.note(None, "an outage"),
            Upset::Skew(minutes) => peer.skew = minutes,
            Upset::PauseOrResume(lasting) => match self.end_orders(None, |_| true) {
                true => self.note(None, "a pause"),
                false => self.order(pause(until(lasting))),
            },
            Upset::Write(group) => {
                peer.groups[group].write(now);
                self.note(Some(group), "a write");
            }
            Upset::LateWrite => self.note(None, "a late write"),
            Upset::KeepOrClear(group, lasting) => {
                if self.end_orders(Some(group), |it| matches!(it, Directive::Keep { .. })) {
                    return self.note(Some(group), "a cleared keep");
                }
                self.end_orders(Some(group), |it| matches!(it, Directive::Release(_)));
                self.order(keep(self.peer.groups[group].id().as_str(), until(lasting)));
            }
            Upset::MarkOrUnmark(group, index, lasting) => {
                let is_marked = peer.groups[group].resources.iter().any(|it| it.marker.is_some());
                let change =
                    if is_marked { Change::Unmark } else { Change::Mark { index, lasting } };
                peer.groups[group].change(&change, false, now);
                if is_marked {
                    self.note(Some(group), "a lost marker");
                }
            }
            Upset::ToggleSharing(group) => {
                peer.groups[group].change(&Change::ToggleSharing, false, now);
                self.note(Some(group), "a shared disk");
            }
            Upset::Retain(length) => self.retain(length),
            Upset::ToggleUnattended => {
                peer.settings.is_unattended ^= true;
                self.note(None, "a change to unattended");
            }
            Upset::TogglePeer => {
                peer.settings.knows_peer ^= true;
                self.note(None, "a corrected peer");
            }
        }
    }

    /// Shorter periods than the usual ones give no time to correct a mistake.
    fn retain(&mut self, length: Length) {
        let is_too_short = length == Length::Short && self.mistake.is_some();
        let length = if is_too_short { Length::Usual } else { length };
        let periods = match length {
            Length::Short => retention(120, 12 * 60, 2 * 24 * 60),
            Length::Usual => self.usual,
            Length::Long => self.usual.longer(retention(2 * 24 * 60, 9 * 24 * 60, 8 * 24 * 60)),
        };
        (self.peer.settings.retention, self.peer.settings.failed_retention) = (periods, periods);
        if std::mem::replace(&mut self.length, length) != length {
            self.note(None, "a changed retention");
        }
    }

    fn order(&mut self, directive: Directive) {
        let given = World { orders: self.peer.orders.clone(), ..world() }.at(at(self.peer.now));
        self.peer.orders = given.ordered(directive).orders;
    }

    /// Ends such orders about that run, or with `None` about the site. Says whether there were any.
    fn end_orders(&mut self, index: Option<usize>, is_such: fn(&Directive) -> bool) -> bool {
        let (now, group) = (at(self.peer.now), index.map(|index| self.peer.groups[index].id()));
        let mut has_ended = false;
        for order in self.peer.orders.iter_mut().filter(|it| it.group() == group.as_ref()) {
            if order.is_in_effect(now) && is_such(&order.directive) {
                (order.ended, order.ended_at) = (Some(Ending::Countermanded), Some(now));
                has_ended = true;
            }
        }
        has_ended
    }

    /// Gives the order that the preview shows, and says whether there was one.
    fn release(&mut self, index: usize, now: bool) -> bool {
        let preview = Preview { with_volumes: false, now };
        let plans = self.peer.list(Some(preview));
        let group = &self.peer.groups[index];
        let plan = plans.iter().find(|plan| *plan.id() == group.id());
        let Some(release) = plan.and_then(|plan| plan.release(preview, &self.peer.policy())) else {
            return false;
        };
        let unprotected = group.resources.iter().filter(|it| release.resources.contains(&it.id));
        for resource in unprotected.filter(|it| now || !group.lost_with(it).kind().is_data()) {
            self.reader.note_release(&resource.id, self.peer.now);
        }
        self.order(Directive::Release(release));
        true
    }

    fn backdate(&mut self) -> Result<(), String> {
        for group in self.peer.groups.iter().filter(|group| !group.is_under_way()) {
            let is_unprotected = |it: &&Resource| self.peer.protection(group, it).is_none();
            for resource in group.resources.iter().filter(is_unprotected) {
                self.reader.skip_warning(&resource.id, self.peer.now);
            }
        }
        self.scan(Scan::Backdate, Faults::default())?;
        self.reader.list(&mut self.peer, true);
        Ok(())
    }

    fn inflict(&mut self, damage: &Damage) {
        if let Damage::Release(index) = *damage
            && self.release(index, false)
        {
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
                    (group.rows, group.timers) = (backup.rows.clone(), backup.timers.clone());
                    self.peer.heartbeats = self.backup.heartbeats.clone();
                }
            }
        }
    }

    /// Ends every run, and lets the longest retention pass with an hour's downtime each night.
    /// Keeps and markers stay, and so do the records of a run that was abandoned.
    fn wind_down(&mut self) -> Result<(), String> {
        self.end_orders(None, |_| true);
        (self.peer.skew, self.peer.settings.knows_peer) = (0, true);
        for group in &mut self.peer.groups {
            let is_abandoned =
                !group.is_under_way() && group.rows.iter().all(|row| !CLOSED.contains(&row.state));
            self.peer.settings.is_unattended |= is_abandoned;
            group.runs.fill(Run::Over);
            let is_closed = |row: &&mut Row| !is_abandoned || !RUNNING.contains(&row.state);
            group.rows.iter_mut().filter(is_closed).for_each(|row| row.state = Cancelled);
        }
        // A week of booked time, nine days of retention, and two nights for the first gap.
        const DAYS: i64 = 7 + 9 + 2;
        for _ in 0..DAYS {
            self.peer.restart();
            self.scan(Scan::Infra, Faults::default())?;
            self.reader.list(&mut self.peer, true);
            self.peer.wait(DAY - 61, None);
            self.scan(Scan::Bookings, Faults::default())?;
            self.peer.has_daemon = false;
            self.peer.wait(61, None);
            if self.peer.left_behind().is_none() {
                return Ok(());
            }
            self.met.add("a night of downtime");
        }
        let left = self.peer.left_behind().map(|resource| &resource.id);
        left.map_or(Ok(()), |left| Err(format!("{left} was left behind after {DAYS} days")))
    }
}

fn try_timelines(
    usual: Retention,
    config: Config,
    met: &RefCell<Situations>,
) -> Result<(), TestError<Vec<Episode>>> {
    let settings = Settings {
        retention: usual,
        failed_retention: usual,
        teardowns_per_scan: 2 * GROUPS,
        knows_peer: true,
        is_unattended: false,
        is_provider: [true, false],
    };
    TestRunner::new(config).run(&timelines(), |episodes| {
        let mut peer = Peer::play(&History { settings, events: Vec::new() }, |_, _| {});
        peer.scan(Scan::Infra, Faults::default());
        let backup = peer.clone();
        peer.wait(61, None);
        let mut trial = Trial {
            peer,
            backup,
            reader: Reader::default(),
            usual,
            length: Length::Usual,
            mistake: None,
            released: BTreeSet::new(),
            pod_seen_at: [0; GROUPS],
            causes: Default::default(),
            met: &mut met.borrow_mut(),
        };
        let played = episodes.iter().try_for_each(|episode| trial.play(episode));
        played.and_then(|()| trial.wind_down()).map_err(TestCaseError::fail)
    })
}

#[test]
fn nothing_is_deleted_while_needed_or_without_warning_and_nothing_else_stays() {
    let met = RefCell::default();
    let fixed = (1..=4).map(|seed| Config { rng_seed: RngSeed::Fixed(seed), ..seeded(40) });
    let fuzzed = Some(fuzzing()).filter(|config| config.rng_seed == RngSeed::Random);
    for config in fuzzed.map_or(fixed.collect(), |config| vec![config]) {
        try_timelines(default_waits(), Config { max_shrink_iters: 600, ..config }, &met)
            .unwrap_or_else(|failure| panic!("{failure}"));
    }
    let met = met.into_inner();
    met.assert_reached(&["saved", "saved without a pod", "data saved"]);
    met.assert_reached(&["released, and its data saved", "a night of downtime"]);
    for what in ["stale", "unclaimed", "erased"] {
        met.assert_reached(&[&format!("deleted unattended: {what}")]);
    }
    met.assert_reached(&["warned", "warning skipped", "no retention"]);
    met.assert_reached(&["namespace deleted with a snapshot", "namespace deleted with a volume"]);
    for scan in ["Bookings", "Infra", "Command", "Backdate"] {
        met.assert_reached(&[&format!("deleted by {scan}")]);
    }
    for cause in [
        "a write",
        "a late write",
        "a cleared keep",
        "a lost marker",
        "a shared disk",
        "a changed retention",
        "a corrected peer",
        "a change to unattended",
        "a pause",
        "downtime",
        "an outage",
    ] {
        met.assert_reached(&[&format!("deleted after {cause}")]);
    }
}

#[test]
fn the_same_timelines_do_harm_without_retention() {
    let config = Config { max_shrink_iters: 0, ..seeded(40) };
    let failure = try_timelines(retention(0, 0, 0), config, &RefCell::default()).unwrap_err();
    assert!(failure.to_string().contains("was still needed"), "{failure}");
}
