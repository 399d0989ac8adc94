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

    pub fn stored(&self) -> Stored {
        stored_of(from_ref(self))
    }

    /// An applying scan that lists healthy runs too.
    fn request(&self) -> Request {
        Request { preview: self.preview, selection: Selection::All, ..applying(200) }
    }

    pub fn by_its_rules<T>(&self, decide: impl FnOnce(Rules<'_>) -> T) -> T {
        decide(Rules { request: &self.request(), policy: &self.policy })
    }

    pub fn plan_for(&self, request: &Request) -> GroupPlan {
        let rules = Rules { request, policy: &self.policy };
        GroupPlan::decide(self.seen(), &self.stored(), rules, self.moment)
    }

    pub fn group_plan(&self) -> GroupPlan {
        self.plan_for(&self.request())
    }

    /// How the orders end that a scan of it ends.
    pub fn orders_ended(&self, of_server: Completeness) -> Vec<Ending> {
        let (plans, attempts) = ([self.group_plan()], Attempts::default());
        endings(settle_teardowns(&plans, &attempts, &self.stored(), &coverage(of_server)))
    }

    /// The run as a read just before a write would find it.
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
        let planned = self.group_plan();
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
        let plan = self.plan_for(&Request { preview: Some(preview), ..self.request() });
        plan.release(preview, &self.policy).map(Directive::Release)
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
        self.group_plan().timers?.clock
    }

    /// The deadline of the first resource of that kind, in minutes from [`NOW`].
    pub fn due(&self, kind: Kind) -> Option<i64> {
        let step = self.steps().into_iter().find(|step| step.resource.kind() == kind);
        step.expect("one of that kind").due_at.map(|due| due.duration_since(NOW).as_mins())
    }

    pub fn steps(&self) -> Vec<Step> {
        self.group_plan().steps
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
