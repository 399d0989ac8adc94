//! Each group's life, as the generator writes it, and what must be true of it at the end.

use std::collections::BTreeMap;
use std::time::SystemTime;

use fastrand::Rng;
use jiff::Timestamp;
use mongodb::bson::{DateTime, Document, doc};
use sandbox::State::{Failure, Scheduled, Started, Success};
use sandbox::{Run, Site, State, minutes_from_now};

use crate::DAY;
use crate::holds::Hold;
use crate::operator::Operator;

/// One run in so many that have just finished gets a hold in each wave.
const HOLDS: u8 = 3;

/// By id, since MongoDB can return documents in another order once it has recovered from a kill.
type States = BTreeMap<String, State>;
type Provision = fn(Run) -> Run;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Running,
    /// Its "done" event will close the execution and miss the booking.
    RunningUnheard,
    /// One run of a schedule is over, and the next is about to be booked.
    AboutToBeBooked,
    /// One run of a schedule is over and the next is booked.
    BetweenRuns,
    /// One run of a schedule is over and torn down. A backup from now makes the next look Finished.
    Resting,
    /// Booked for later, and will never launch.
    Booked,
    Finished,
    Overdue,
    // These three never change.
    Endless,
    Marked,
    Unclaimed,
}

pub struct Group {
    pub run: Run,
    stage: Stage,
    is_schedule: bool,
    /// A run has none between two steps, and some never have one.
    has_pod: bool,
    rng: Rng,
    /// Its bookings as last written.
    written: States,
    /// The first sign that it had lost something, or had a booking closed, that it still needed.
    harm: Option<String>,
    /// When its records last moved on.
    advanced_at: Timestamp,
    /// What its owner did once it was over, to need it for longer.
    pub hold: Option<Hold>,
}

impl Group {
    pub fn start(site: &Site, mut rng: Rng) -> Self {
        let later = |run: Run| run.booking_with(Scheduled, 600, doc! { "resource_type": 3 });
        let (stage, mut run) = match rng.u8(..100) {
            0..24 => (Stage::Running, site.run().running()),
            24..40 => (Stage::RunningUnheard, site.run().running()),
            40..56 => (Stage::BetweenRuns, later(site.run().finished())),
            56..72 => (Stage::Resting, site.run().finished()),
            72..88 => (Stage::Booked, later(site.run())),
            88..92 => (Stage::Endless, site.run().running()),
            92..96 => (Stage::Marked, site.run().running()),
            _ => (Stage::Unclaimed, site.run()),
        };
        if stage != Stage::Resting {
            run = provision(run, &mut rng);
        }
        if stage == Stage::Marked {
            run = run.keep("namespace", "true");
            run.turn(Success);
        }
        let (written, is_schedule) = (states(&run), stage == Stage::BetweenRuns);
        let (harm, advanced_at, hold) = (None, Timestamp::now(), None);
        let mut group =
            Self { run, stage, is_schedule, has_pod: false, rng, written, harm, advanced_at, hold };
        group.take_a_step();
        group
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Running | Stage::RunningUnheard | Stage::Endless)
    }

    pub fn is_needed(&self) -> bool {
        self.is_running() || matches!(self.stage, Stage::BetweenRuns | Stage::Booked)
    }

    /// A group that has lost something is counted as it is, since what would change may be gone.
    fn is_unharmed(&mut self) -> bool {
        self.harm = self.harm();
        self.harm.is_none()
    }

    /// One step of a run ends. The next runs, fetches its inputs, pulls its image, or is yet to come.
    pub fn take_a_step(&mut self) {
        if !self.is_running() || !self.is_unharmed() {
            return;
        }
        self.end_step();
        let run = self.run.clone();
        (self.run, self.has_pod) = match self.rng.u8(..10) {
            0..5 => (run.pod("Running"), true),
            5 => (run.pending_pod("running", "waiting"), true),
            6 => (run.pending_pod("waiting", "waiting"), true),
            _ => (run, false),
        };
    }

    /// Argo removes the step's pod.
    fn end_step(&mut self) {
        if std::mem::take(&mut self.has_pod) {
            self.run = self.run.clone().remove_pod();
        }
    }

    pub fn advance(&mut self, site: &Site) {
        let next = match self.stage {
            Stage::Running if self.is_schedule => Stage::AboutToBeBooked,
            Stage::Running | Stage::RunningUnheard => Stage::Finished,
            Stage::BetweenRuns | Stage::Resting => Stage::Running,
            Stage::Booked => Stage::Overdue,
            _ => return,
        };
        if !self.is_unharmed() {
            return;
        }
        match next {
            Stage::Finished if self.has_pod && self.rng.bool() => self.run.end_pod(),
            _ => self.end_step(),
        }
        let (run, of_group) = (self.run.clone(), doc! { "executions_id": &self.run.id });
        match self.stage {
            Stage::RunningUnheard => {
                site.update("workflow_execution", of_group, doc! { "state": Failure })
            }
            Stage::BetweenRuns => run.turn(Started),
            Stage::Resting => self.run = provision(run.running(), &mut self.rng),
            // Objects in its bucket are a sign of life until the booking ends, so that is scaled too.
            Stage::Booked => {
                let end = DateTime::from_system_time(SystemTime::now() + DAY / 2);
                let dates =
                    doc! { "expected_start_date": minutes_from_now(-1), "expected_end_date": end };
                site.update("booking", of_group, dates)
            }
            _ => run.turn(Success),
        }
        (self.stage, self.written) = (next, states(&self.run));
        self.advanced_at = Timestamp::now();
        self.take_a_step();
    }

    /// A hold begins while the deadlines are still far off, so that it cannot race with a delete.
    pub fn perhaps_begin_a_hold(&mut self, site: &Site, operator: &Operator) {
        let is_fresh =
            self.stage == Stage::Finished && Timestamp::now() < self.advanced_at + DAY / 2;
        if is_fresh && self.hold.is_none() && self.rng.u8(..HOLDS) == 0 && self.run.is_intact() {
            self.hold = Some(Hold::begin(site, operator, &self.run, &mut self.rng));
        }
    }

    pub fn book_the_next_run(&mut self) {
        if self.stage == Stage::AboutToBeBooked {
            self.run = self.run.clone().booked_again();
            (self.stage, self.written) = (Stage::BetweenRuns, states(&self.run));
        }
    }

    pub fn is_due(&self) -> bool {
        matches!(self.stage, Stage::Finished | Stage::Overdue)
    }

    fn harm(&self) -> Option<String> {
        if self.harm.is_some() || self.is_due() {
            return self.harm.clone();
        }
        let Self { run, stage, written, .. } = self;
        let made = Vec::from_iter(run.made().map(|(kind, _)| kind));
        let (left, bookings) = (run.left(), states(run));
        (left != made || bookings != *written).then(|| {
            format!("was harmed while {stage:?}: at {} it had {left:?} of {made:?}, and {bookings:?} for {written:?}", Timestamp::now())
        })
    }

    pub fn examine(&self, logs: &[String]) -> Option<String> {
        Some(self.report(&self.harm()?, logs))
    }

    /// What is left of it, and the daemons' log lines about it.
    pub fn report(&self, fault: &str, logs: &[String]) -> String {
        let run = &self.run;
        let mut report =
            format!("{} {fault}. It now has {:?} and {:?}", run.id, run.left(), states(run));
        report.extend(self.hold.iter().map(|hold| format!("\n  {hold:.3?}")));
        for (log, daemon) in logs.iter().zip(1..) {
            let lines = log.lines().filter(|line| line.contains(&run.id));
            report.extend(lines.map(|line| format!("\n  daemon {daemon}: {line}")));
        }
        report
    }

    pub fn leaks(&self) -> usize {
        let open_booking = self.stage == Stage::Overdue && self.run.booking_states() != [Failure];
        if self.is_due() { self.run.left().len() + usize::from(open_booking) } else { 0 }
    }

    /// `journalled` is every entry that the journal has ever held.
    pub fn unjournalled(&self, journalled: &[Document]) -> usize {
        let is_its = |entry: &&Document| entry.get_str("group").is_ok_and(|id| id == self.run.id);
        let journal = Vec::from_iter(journalled.iter().filter(is_its));
        let is_recorded = |(kind, name): (&str, &str)| {
            let is_it = |resource: &Document| {
                resource.get("kind") == Some(&kind.into())
                    && resource.get("name") == Some(&name.into())
            };
            journal.iter().any(|entry| entry.get_document("resource").is_ok_and(is_it))
        };
        // These go with their namespace, and have no entry of their own.
        let deleted = self
            .run
            .made()
            .filter(|(kind, _)| self.is_due() && !["pod", "kubeconfig"].contains(kind));
        let deletes = deleted.filter(|made| !is_recorded(*made));
        let expiry = self.stage == Stage::Overdue
            && !journal.iter().any(|entry| entry.contains_key("booking"));
        deletes.count() + usize::from(expiry)
    }

    pub fn unsettled(&self) -> usize {
        let is_unsettled = |entry: &&Document| {
            matches!(entry.get_str("outcome"), Ok("open" | "accepted" | "failed" | "partial"))
        };
        self.run.journal().iter().filter(is_unsettled).count()
    }
}

fn states(run: &Run) -> States {
    let state =
        |booking: &Document| (booking.get("_id").expect("an id").to_string(), State::of(booking));
    run.bookings().iter().map(state).collect()
}

fn provision(run: Run, rng: &mut Rng) -> Run {
    let extras: [(u8, Provision); 5] = [
        (30, |run| run.target().dead_node()),
        (15, Run::source),
        (25, Run::volume),
        (40, |run| run.bucket().object_named("result")),
        (6, Run::account),
    ];
    let chosen = extras.into_iter().filter(|(percent, _)| rng.u8(..100) < *percent);
    chosen.fold(run.namespace(), |run, (_, add)| add(run))
}
