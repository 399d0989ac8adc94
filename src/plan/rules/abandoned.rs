//! A stale or an unclaimed run is *abandoned* if the settings give such runs a deadline and it
//! shows no activity. It then has a clock like a finished run, with a longer retention period.

use std::time::Duration;

use crate::model::{Location, Phase, Resource};
use crate::plan::{Clock, GroupPlan, Policy, Reason, Timers, Verdict};

impl GroupPlan {
    /// The shortest retention of this run, if it is abandoned.
    pub(in crate::plan) fn abandoned_for(
        &self,
        policy: &Policy,
        is_database_suspect: bool,
    ) -> Option<Duration> {
        let (seen, rules) = (&self.seen, &policy.retention_rules);
        // A long run becomes stale before its booked time ends, and has no pod between two steps.
        let is_booked = (seen.records.open())
            .any(|it| it.state.phase() == Phase::Running && it.end > Some(self.moment.now));
        match self.verdict_hold {
            _ if self.has_unfinished_pod() || is_booked => None,
            Some(Reason::Stale(_)) => rules.stale,
            Some(Reason::Unclaimed) if !is_database_suspect => rules.unclaimed,
            _ => None,
        }
    }

    /// An abandoned run loses its deadlines while it has a pod or the database is suspect, but keeps
    /// its clock. Otherwise a nightly job or an idle weekend would restart it for ever, unnoticed.
    pub(in crate::plan) fn suspended_timers(
        &self,
        stored: &Timers,
        policy: &Policy,
    ) -> Option<Timers> {
        policy.abandonment_of(&self.verdict)?;
        let (earlier, now) =
            (stored.clock.filter(|it| it.abandoned_for.is_some())?, self.moment.now);
        let mut clock = Clock::of(Some(earlier), &self.seen, earlier.abandoned_for, now);
        if self.has_unfinished_pod() {
            clock.work.pod_unfinished = Some(now);
        }
        (clock.first_seen == earlier.first_seen).then(|| Timers {
            clock: Some(clock),
            deadlines: Vec::new(),
            ..stored.clone()
        })
    }

    fn has_unfinished_pod(&self) -> bool {
        self.seen.pods_that_count().is_some_and(|pod| pod.is_unfinished())
    }
}

impl Policy {
    /// Whether this bucket or account may be another peer's, although its run is abandoned here.
    pub(super) fn may_be_of_another_peer(&self, resource: &Resource) -> bool {
        match resource.id.backend() {
            Location::Server(name) => !self.exclusive_servers.contains(&name),
            Location::Cluster => false,
        }
    }

    /// The setting that can give a deadline to a run with this verdict, and its value.
    pub fn abandonment_of(&self, verdict: &Verdict) -> Option<(&'static str, Duration)> {
        match verdict {
            Verdict::Live { stale: true, .. } => {
                Some(("retention.stale", self.retention_rules.stale?))
            }
            Verdict::Unknown(Reason::Unclaimed) => {
                Some(("retention.unclaimed", self.retention_rules.unclaimed?))
            }
            Verdict::Live { .. } | Verdict::Unknown(_) | Verdict::Finished(_) => None,
        }
    }
}
