//! Each group's life, as the generator writes it, and what must be true of it at the end.

use fastrand::Rng;
use mongodb::bson::{Document, doc};
use sandbox::State::{Failure, Scheduled, Started, Success};
use sandbox::{Run, Site, State, minutes_from_now};

type Provision = fn(Run) -> Run;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    /// Its "done" event will close the execution and miss the booking.
    RunningUnheard,
    /// One run of a schedule is over and the next is booked.
    BetweenRuns,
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
    /// The states of its bookings as last written.
    written: Vec<State>,
    /// It had lost something, or had a booking closed, while it was still needed.
    was_harmed: bool,
}

impl Group {
    pub fn start(site: &Site, rng: &mut Rng) -> Self {
        let later = |run: Run| run.booking_with(Scheduled, 600, doc! { "resource_type": 3 });
        let running = || site.run().execution(Started).storage_booking(Started);
        let (stage, mut run) = match rng.u8(..100) {
            0..35 => (Stage::Running, running()),
            35..55 => (Stage::RunningUnheard, running()),
            55..70 => (Stage::BetweenRuns, later(site.run().finished())),
            70..88 => (Stage::Booked, later(site.run())),
            88..92 => (Stage::Endless, running()),
            92..96 => (Stage::Marked, running()),
            _ => (Stage::Unclaimed, site.run()),
        };
        run = run.namespace();
        let extras: [(u8, Provision); 5] = [
            (30, |run| run.target().dead_node()),
            (15, Run::source),
            (25, Run::volume),
            (40, Run::bucket),
            (6, Run::account),
        ];
        for (percent, add) in extras {
            if rng.u8(..100) < percent {
                run = add(run);
            }
        }
        if stage == Stage::Marked {
            run = run.keep("namespace", "true");
            run.turn(Success);
        }
        Self { written: run.booking_states(), run, stage, was_harmed: false }
    }

    pub fn advance(&mut self, site: &Site) {
        let of_group = doc! { "executions_id": &self.run.id };
        let next = match self.stage {
            Stage::Running | Stage::RunningUnheard => Stage::Finished,
            Stage::BetweenRuns => Stage::Running,
            Stage::Booked => Stage::Overdue,
            _ => return,
        };
        self.was_harmed |= self.is_harmed();
        match self.stage {
            Stage::RunningUnheard => {
                site.update("workflow_execution", of_group, doc! { "state": Failure })
            }
            Stage::BetweenRuns => self.run.turn(Started),
            Stage::Booked => site.update(
                "booking",
                of_group,
                doc! { "expected_start_date": minutes_from_now(-1) },
            ),
            _ => self.run.turn(Success),
        }
        (self.stage, self.written) = (next, self.run.booking_states());
    }

    pub fn is_due(&self) -> bool {
        matches!(self.stage, Stage::Finished | Stage::Overdue)
    }

    fn is_harmed(&self) -> bool {
        !self.run.is_intact() || self.run.booking_states() != self.written
    }

    pub fn wrong_deletions(&self) -> usize {
        usize::from(self.was_harmed || (!self.is_due() && self.is_harmed()))
    }

    pub fn leaks(&self) -> usize {
        let open_booking = self.stage == Stage::Overdue && self.run.booking_states() != [Failure];
        if self.is_due() { self.run.left().len() + usize::from(open_booking) } else { 0 }
    }

    pub fn unjournalled(&self) -> usize {
        let mut journal = self.run.journal();
        journal.retain(|entry| entry.get_str("outcome").is_ok_and(|outcome| outcome == "done"));
        let is_recorded = |(kind, name): (&str, &str)| {
            let kind = if kind == "kubeconfig" { "secret" } else { kind };
            let is_it = |resource: &Document| {
                resource.get("kind") == Some(&kind.into())
                    && resource.get("name") == Some(&name.into())
            };
            journal.iter().any(|entry| entry.get_document("resource").is_ok_and(is_it))
        };
        let deletes = self.run.made().filter(|made| self.is_due() && !is_recorded(*made));
        let expiry = self.stage == Stage::Overdue
            && !journal.iter().any(|entry| entry.contains_key("booking"));
        deletes.count() + usize::from(expiry)
    }

    pub fn unsettled(&self) -> usize {
        let is_unsettled = |entry: &&Document| {
            matches!(entry.get_str("outcome"), Ok("open" | "accepted" | "failed"))
        };
        self.run.journal().iter().filter(is_unsettled).count()
    }
}
