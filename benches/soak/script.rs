//! Each group's life, as the generator writes it, and what must be true of it at the end.

use fastrand::Rng;
use mongodb::bson::{Document, doc};
use sandbox::State::{Failure, Scheduled, Started, Success};
use sandbox::{Run, Site, State, minutes_from_now};

type Provision = fn(Run) -> Run;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Running,
    /// Its "done" event will close the execution and miss the booking.
    RunningUnheard,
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

impl Stage {
    /// Such a group has an active pod.
    fn is_running(self) -> bool {
        matches!(self, Self::Running | Self::RunningUnheard | Self::Endless)
    }
}

pub struct Harm {
    pub to_running_work: bool,
    /// What is left of the group, and the daemons' log lines about it.
    pub report: String,
}

pub struct Group {
    pub run: Run,
    stage: Stage,
    rng: Rng,
    /// The states of its bookings as last written.
    written: Vec<State>,
    /// The stage in which it lost something, or had a booking closed, that it still needed.
    harmed_in: Option<Stage>,
}

impl Group {
    pub fn start(site: &Site, mut rng: Rng) -> Self {
        let later = |run: Run| run.booking_with(Scheduled, 600, doc! { "resource_type": 3 });
        let (stage, mut run) = match rng.u8(..100) {
            0..28 => (Stage::Running, site.run().running()),
            28..44 => (Stage::RunningUnheard, site.run().running()),
            44..56 => (Stage::BetweenRuns, later(site.run().finished())),
            56..72 => (Stage::Resting, site.run().finished()),
            72..88 => (Stage::Booked, later(site.run())),
            88..92 => (Stage::Endless, site.run().running()),
            92..96 => (Stage::Marked, site.run().running()),
            _ => (Stage::Unclaimed, site.run()),
        };
        if stage != Stage::Resting {
            run = provision(run, &mut rng);
        }
        if stage.is_running() {
            run = launch(run, &mut rng);
        }
        if stage == Stage::Marked {
            run = run.keep("namespace", "true");
            run.turn(Success);
        }
        Self { written: run.booking_states(), run, stage, rng, harmed_in: None }
    }

    pub fn advance(&mut self, site: &Site) {
        let next = match self.stage {
            Stage::Running | Stage::RunningUnheard => Stage::Finished,
            Stage::BetweenRuns | Stage::Resting => Stage::Running,
            Stage::Booked => Stage::Overdue,
            _ => return,
        };
        self.harmed_in = self.harm();
        if self.harmed_in.is_some() {
            // It is counted as it is; its pod or its namespace may no longer be there to change.
            return;
        }
        let (run, of_group) = (self.run.clone(), doc! { "executions_id": &self.run.id });
        if self.stage.is_running() {
            run.end_pod();
        }
        match self.stage {
            Stage::RunningUnheard => {
                site.update("workflow_execution", of_group, doc! { "state": Failure })
            }
            Stage::BetweenRuns => run.turn(Started),
            Stage::Resting => self.run = provision(run.running(), &mut self.rng),
            Stage::Booked => site.update(
                "booking",
                of_group,
                doc! { "expected_start_date": minutes_from_now(-1) },
            ),
            _ => run.turn(Success),
        }
        if next.is_running() {
            self.run = launch(self.run.clone(), &mut self.rng);
        }
        (self.stage, self.written) = (next, self.run.booking_states());
    }

    pub fn note_that_running_records_failed(&mut self) {
        self.written
            .iter_mut()
            .filter(|state| **state == Started)
            .for_each(|state| *state = Failure);
    }

    pub fn is_due(&self) -> bool {
        matches!(self.stage, Stage::Finished | Stage::Overdue)
    }

    fn harm(&self) -> Option<Stage> {
        let is_harmed = || !self.run.is_intact() || self.run.booking_states() != self.written;
        self.harmed_in.or_else(|| (!self.is_due() && is_harmed()).then_some(self.stage))
    }

    pub fn examine(&self, logs: &[String]) -> Option<Harm> {
        let (stage, Self { run, written, .. }) = (self.harm()?, self);
        let mut report = format!(
            "{} was harmed while {stage:?}: {:?} left; bookings {:?}, written as {written:?}",
            run.id,
            run.left(),
            run.booking_states()
        );
        for (log, daemon) in logs.iter().zip(1..) {
            let lines = log.lines().filter(|line| line.contains(&run.id));
            report.extend(lines.map(|line| format!("\n  daemon {daemon}: {line}")));
        }
        Some(Harm { to_running_work: stage.is_running(), report })
    }

    pub fn leaks(&self) -> usize {
        let open_booking = self.stage == Stage::Overdue && self.run.booking_states() != [Failure];
        if self.is_due() { self.run.left().len() + usize::from(open_booking) } else { 0 }
    }

    /// An entry that a restore `erased` counts whatever its outcome, which may never have been written.
    pub fn unjournalled(&self, erased: &[Document]) -> usize {
        let mut journal = self.run.journal();
        journal.retain(|entry| entry.get_str("outcome").is_ok_and(|outcome| outcome == "done"));
        let is_its = |entry: &&Document| entry.get_str("group").is_ok_and(|id| id == self.run.id);
        journal.extend(erased.iter().filter(is_its).cloned());
        let is_recorded = |(kind, name): (&str, &str)| {
            let kind = if kind == "kubeconfig" { "secret" } else { kind };
            let is_it = |resource: &Document| {
                resource.get("kind") == Some(&kind.into())
                    && resource.get("name") == Some(&name.into())
            };
            journal.iter().any(|entry| entry.get_document("resource").is_ok_and(is_it))
        };
        // A pod goes with its namespace, and has no entry of its own.
        let deleted = self.run.made().filter(|(kind, _)| self.is_due() && *kind != "pod");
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

fn provision(run: Run, rng: &mut Rng) -> Run {
    let extras: [(u8, Provision); 5] = [
        (30, |run| run.target().dead_node()),
        (15, Run::source),
        (25, Run::volume),
        (40, Run::bucket),
        (6, Run::account),
    ];
    let chosen = extras.into_iter().filter(|(percent, _)| rng.u8(..100) < *percent);
    chosen.fold(run.namespace(), |run, (_, add)| add(run))
}

/// One run in five is still fetching its inputs.
fn launch(run: Run, rng: &mut Rng) -> Run {
    if rng.u8(..5) == 0 { run.pending_pod("running", "waiting") } else { run.pod("Running") }
}
