//! What the rules make of a [`World`], asked the way that a scan does.

use super::*;

impl World {
    /// Buckets are looked into only where the rules ask for it.
    pub fn seen(&self) -> Observed {
        let mut seen = self.seen_without_objects();
        if seen.needs_objects(&self.policy, self.moment) {
            seen.activity.filled_bucket = self.activity.filled_bucket.clone();
        }
        seen
    }

    pub fn seen_without_objects(&self) -> Observed {
        let activity = Activity { filled_bucket: Probe::NotMade, ..self.activity.clone() };
        Observed {
            id: self.id.clone(),
            records: self.records.clone(),
            hosting: self.site.hosting(&self.records),
            activity,
            resources: self.resources.clone(),
        }
    }

    pub fn observed(&self) -> Arc<Observed> {
        Arc::new(self.seen())
    }

    /// Calls `decide` as the daemon would, except that it lists healthy groups too.
    pub fn by_its_rules<T>(&self, decide: impl FnOnce(Rules<'_>) -> T) -> T {
        let request =
            Request { preview: self.preview, detailing: Detailing::Full, ..daemon_request(200) };
        let mut memory = Memory::default();
        memory.backoff = self.backoff.clone();
        decide(Rules { request: &request, policy: &self.policy, memory: &memory })
    }

    pub fn group_plan(&self, part: &Part) -> GroupPlan {
        let orders = self.orders.iter().cloned().collect();
        self.by_its_rules(|rules| {
            GroupPlan::of(&self.observed(), part, self.clock, &orders, rules, self.moment)
        })
    }

    /// The group as a read just before a write would find it.
    pub fn reread(&self, good_until: Instant) -> Reread {
        let orders = Arc::new(self.orders.iter().cloned().collect());
        Reread { moment: self.moment, good_until, orders, seen: self.seen() }
    }

    /// Asks to delete `resource` as planned in this world, given a read of the `fresh` one.
    pub fn clearance(
        &self,
        resource: &Resource,
        fresh: &Self,
        good_until: Instant,
    ) -> Result<Clearance<Teardown>, Attempt> {
        let planned =
            self.group_plan(&if resource.kind().is_in_minio() { server() } else { Part::Cluster });
        fresh.by_its_rules(|rules| {
            Clearance::to_tear_down(resource, &planned, fresh.reread(good_until), rules)
        })
    }

    /// Why that delete gets no clearance.
    pub fn refusal(&self, resource: &Resource, fresh: &Self) -> Option<&'static str> {
        let refusal = self.clearance(resource, fresh, crate::testing::some_instant()).err()?;
        Some(refusal.reason().map_or("gone already", Reason::code))
    }

    /// The order that `release --apply` would give now, if any.
    pub fn release(&self, preview: Preview) -> Option<Directive> {
        let (snapshot, memory) = (snapshot_of(std::slice::from_ref(self)), Memory::default());
        let request = Request { preview: Some(preview), ..daemon_request(1) };
        let rules = Rules { request: &request, policy: &self.policy, memory: &memory };
        let mut caps = request.caps.clone();
        let plans = [Part::Cluster, server()].map(|part| plan(&snapshot, &part, rules, &mut caps));
        Plan::by_group(&plans)
            .get(&self.id)?
            .release(preview.now, &self.policy)
            .map(Directive::Release)
    }

    pub fn with_release(self, preview: Preview) -> Self {
        let release = self.release(preview).expect("something to release");
        self.ordered(release)
    }

    pub fn verdict(&self) -> Verdict {
        judge(&self.seen(), &self.policy, self.moment)
    }

    pub fn label(&self) -> &'static str {
        self.verdict().label()
    }

    pub fn expiries(&self) -> (Vec<Expiry>, Option<Reason>) {
        expiries(&self.seen(), &self.policy, self.moment)
    }

    /// The world once its overdue bookings are closed, if they may be.
    pub fn expired(&self) -> Self {
        let mut next = self.clone();
        if let (due, None) = self.expiries() {
            for booking in &mut next.records.bookings {
                let expiry = due.iter().find(|expiry| expiry.booking == booking.id);
                booking.state = expiry.map_or(booking.state, |expiry| expiry.to);
            }
        }
        next
    }

    /// The retention clock as a scan leaves it.
    pub fn next_clock(&self) -> Option<Clock> {
        let plan = self.group_plan(&Part::Cluster);
        let stands = |clock: &Clock| !clock.is_ended_by(&plan.seen, &plan.verdict, self.moment);
        plan.clock.or(self.clock.filter(stands))
    }

    /// The deadline of the first resource of that kind, in minutes from [`NOW`].
    pub fn due(&self, kind: Kind) -> Option<i64> {
        let mut plans = [Part::Cluster, server()].map(|part| self.group_plan(&part));
        if let Some(pause) = Orders::from_iter(self.orders.clone()).pause_hold(self.moment.now) {
            plans.iter_mut().for_each(|plan| plan.pause(&pause));
        }
        let mut steps = plans.iter().flat_map(|plan| &plan.steps);
        let step = steps.find(|step| step.resource.kind() == kind).expect("one of that kind");
        step.due_at.map(|due| due.duration_since(NOW).as_mins())
    }

    pub fn steps(&self) -> Vec<Step> {
        [Part::Cluster, server()].iter().flat_map(|part| self.group_plan(part).steps).collect()
    }

    /// Why the first resource of that kind does not go.
    pub fn reason_for(&self, kind: Kind) -> Option<Reason> {
        let step = self.steps().into_iter().find(|step| step.resource.kind() == kind);
        match step.expect("a resource of that kind").decision {
            Decision::Delete => None,
            Decision::Wait(reason) | Decision::Keep(reason) => Some(reason),
        }
    }

    /// One whole scan: a line for each overdue booking, then one for each resource.
    pub fn plan(&self) -> Vec<String> {
        let (due, wait) = self.expiries();
        let expiries = due.iter().map(|Expiry { booking, to, .. }| match &wait {
            None => format!("expire {booking} to {to}"),
            Some(reason) => format!("leave {booking}: {}", reason.code()),
        });
        let steps =
            self.expired().steps().into_iter().map(|Step { resource, decision, .. }| {
                let what = format!("{} {}", resource.kind(), resource.id.name.replace(ID, "<id>"));
                match decision {
                    Decision::Delete => format!("delete {what}"),
                    Decision::Wait(reason) => format!("await {what}: {}", reason.code()),
                    Decision::Keep(reason) => format!("keep {what}: {}", reason.code()),
                }
            });
        expiries.chain(steps).collect()
    }

    #[track_caller]
    pub fn plans(&self, expected: &[&str]) {
        assert_eq!(self.plan(), expected, "for {:#?}", self.records);
    }
}
