//! One scan of the miniature peer, in the steps of `scan::run`. Every decision is the product's:
//! heartbeats, selection, plans, looks into buckets, the cap, what is stored, and clearances. Only
//! the reads and the writes are simulated.

use super::*;
use crate::testing::some_instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    Bookings,
    Infra,
    /// `scan --apply`
    Command,
    /// `scan --apply --backdate`
    Backdate,
}

/// What one scan wrote for one run.
#[derive(Debug, Default)]
pub struct Written {
    pub expired: Vec<(RecordId, State)>,
    pub deleted: BTreeSet<ResourceId>,
}

struct Scanner<'a> {
    peer: &'a mut Peer,
    rules: Rules<'a>,
    is_daemon: bool,
    moment: Moment,
    faults: Faults,
    stored: Stored,
    caps: Caps,
    written: [Written; GROUPS],
}

fn coverage_despite(failure: Option<FailedRead>) -> Coverage {
    coverage(match failure {
        Some(FailedRead::Server) => Completeness::Incomplete,
        _ => Completeness::Complete,
    })
}

impl Peer {
    pub fn scan(&mut self, scan: Scan, faults: Faults) -> [Written; GROUPS] {
        let usual = applying(self.settings.teardowns_per_scan);
        let request = match scan {
            Scan::Bookings => Request { selection: Selection::Due, warms_up: true, ..usual },
            Scan::Infra => Request { expire: false, warms_up: true, ..usual },
            Scan::Command => Request { backs_off: false, ..usual },
            Scan::Backdate => Request { backs_off: false, backdate: true, ..usual },
        };
        self.run(&request, faults).0
    }

    /// What `list` shows, or with a `preview` what `release` does.
    pub fn list(&mut self, preview: Option<Preview>) -> Vec<GroupPlan> {
        let usual = applying(self.settings.teardowns_per_scan);
        let expire = preview.is_none();
        let request = Request { apply: false, expire, preview, selection: Selection::All, ..usual };
        self.run(&request, Faults::default()).1
    }

    fn run(&mut self, request: &Request, faults: Faults) -> ([Written; GROUPS], Vec<GroupPlan>) {
        let (policy, is_daemon) = (self.policy(), request.warms_up);
        let mut stored = self.stored();
        self.check_heartbeats(&mut stored, &policy, is_daemon);
        let mut scanner = Scanner {
            rules: Rules { request, policy: &policy },
            moment: Moment { warming_up: is_daemon && self.now == self.started, ..self.moment() },
            caps: request.caps.clone(),
            written: Default::default(),
            peer: self,
            is_daemon,
            faults,
            stored,
        };
        let plans = scanner.whole_scan();
        (scanner.written, plans)
    }

    /// A scan of the daemon's that selects no run.
    pub fn store_heartbeats_only(&mut self, policy: &Policy, failure: Option<FailedRead>) {
        let mut stored = Stored::default();
        self.check_heartbeats(&mut stored, policy, true);
        self.store_heartbeats(&stored, &coverage_despite(failure), true);
    }

    fn check_heartbeats(&self, stored: &mut Stored, policy: &Policy, is_daemon: bool) {
        let known = if is_daemon { &self.memory.heartbeats } else { &BTreeMap::new() };
        stored.heartbeats = self.heartbeats.clone();
        stored.check_heartbeats([Location::Cluster, server()].iter(), known, policy, at(self.now));
    }

    fn store_heartbeats(&mut self, stored: &Stored, coverage: &Coverage, is_daemon: bool) {
        let now = at(self.now);
        for location in coverage.listed() {
            let heartbeat = Heartbeat { read_at: Some(now), ..stored.heartbeats[location].clone() };
            self.heartbeats.insert(location.clone(), heartbeat);
            self.memory.heartbeats.extend(is_daemon.then(|| (location.clone(), now)));
        }
    }

    fn group(&self, id: &GroupId) -> &Group {
        &self.groups[usize::from(id.as_str() == OTHER_ID)]
    }

    fn group_mut(&mut self, id: &GroupId) -> &mut Group {
        &mut self.groups[self.group(id).index]
    }

    fn stored(&self) -> Stored {
        let unsettled = |group: &Group| {
            let settled = [Outcome::Done, Outcome::Withdrawn, Outcome::Superseded];
            let entries = group.journal.values().filter(|entry| !settled.contains(&entry.outcome));
            Some((group.id(), Vec::from_iter(entries.cloned())))
                .filter(|(_, entries)| !entries.is_empty())
        };
        let timers = |group: &Group| Some((group.id(), group.timers.clone()?.into()));
        Stored {
            orders: self.orders.iter().cloned().collect(),
            unsettled: self.groups.iter().filter_map(unsettled).collect(),
            timers: self.groups.iter().filter_map(timers).collect(),
            ..Stored::default()
        }
    }
}

impl Scanner<'_> {
    fn whole_scan(&mut self) -> Vec<GroupPlan> {
        let (rules, now) = (self.rules, self.moment.now);
        let coverage = coverage_despite(self.faults.read);
        let mut worlds = self.read_all();
        let mut selected = Selected::new(rules.request, &self.stored, now);
        self.select(&mut selected, &worlds, |kind| !kind.is_in_minio());
        self.expire(&mut selected, &mut worlds);
        self.select(&mut selected, &worlds, Kind::is_in_minio);

        if rules.request.apply {
            self.peer.store_heartbeats(&self.stored, &coverage, self.is_daemon);
        }
        self.store_timers(TimerChanges::of_unselected(
            &selected,
            &self.stored,
            &coverage,
            rules,
            now,
        ));
        worlds.retain(|world| selected.groups.contains(&world.id));
        worlds.sort_by_key(|world| self.stored.last_failure(&world.id));
        let plans = Vec::from_iter(worlds.iter().map(|world| self.decide(world)));
        if rules.request.apply {
            self.store_timers(TimerChanges::of(&plans, &self.stored, &coverage));
            if self.faults.late_write {
                self.peer.groups.iter_mut().for_each(|group| group.write(self.peer.now));
            }
            let attempts = self.execute(&plans);
            self.store(&settle_teardowns(&plans, &attempts, &self.stored, &coverage));
        }
        plans
    }

    fn read(&self, id: &GroupId) -> World {
        World { moment: self.moment, ..self.peer.read(self.peer.group(id), self.faults.read) }
    }

    fn read_all(&self) -> Vec<World> {
        self.peer.groups.iter().map(|group| self.read(&group.id())).collect()
    }

    /// Adds the runs that the listings of these kinds name. A bookings scan lists only two kinds.
    fn select(&self, selected: &mut Selected, worlds: &[World], is_listed: fn(Kind) -> bool) {
        let Rules { request, policy } = self.rules;
        let is_cheap = |kind| matches!(kind, Kind::Namespace | Kind::Bucket);
        let is_listed =
            |kind| is_listed(kind) && (request.selection != Selection::Due || is_cheap(kind));
        for World { id, records, resources, .. } in worlds {
            let listed = || resources.iter().filter(|resource| is_listed(resource.kind()));
            if listed().any(|it| !it.kind().is_in_minio() || !selected.has(id)) {
                let triage = triage(id.clone(), summary(records), policy, self.moment);
                let may_own = listed().any(|resource| resource.owned);
                selected.add(id.clone(), triage, may_own, request, &self.stored, self.moment.now);
            }
        }
        let unclear = selected.if_recorded.iter().map(|(id, _)| id.clone());
        selected.add_recorded(unclear.filter(|id| !self.peer.group(id).rows.is_empty()).collect());
    }

    /// Closes the overdue bookings, or in a dry run assumes so, and updates `worlds`.
    fn expire(&mut self, selected: &mut Selected, worlds: &mut Vec<World>) {
        let (rules, moment, stored) = (self.rules, self.moment, &self.stored);
        let is_overdue = |world: &&World| {
            triage(world.id.clone(), summary(&world.records), rules.policy, moment).needs_expiry
        };
        let plan = |world: &World| GroupPlan::for_expiry(world.seen(), stored, rules, moment);
        let mut plans = Vec::from_iter(worlds.iter().filter(is_overdue).map(plan));
        admit_expiries(&mut plans, |_| true, None, rules.request, stored, &mut self.caps);
        for plan in &plans {
            selected.groups.extend((!plan.verdict.is_healthy()).then(|| plan.id().clone()));
            let world = &mut worlds[self.peer.group(plan.id()).index];
            assume_closed(&mut world.records, plan.closings());
        }
        if rules.request.apply && !plans.is_empty() {
            let attempts = self.execute(&plans);
            self.store(&settle_expiries(&plans, &attempts, &self.stored));
            *worlds = self.read_all();
        }
    }

    fn decide(&mut self, world: &World) -> GroupPlan {
        let decide = |seen| GroupPlan::decide(seen, &self.stored, self.rules, self.moment);
        let mut plan = decide(world.seen());
        if let Some(look) = plan.bucket_look(&self.stored, &self.caps) {
            plan.seen.activity.writes = match (look, self.writes(&world.id)) {
                (BucketLook::Due { checks_writes: false }, _)
                | (BucketLook::Released, Probe::Failed(_)) => Probe::NotMade,
                (_, writes) => writes,
            };
            plan = decide(plan.seen);
        }
        plan.admit(&self.stored, &mut self.caps);
        plan
    }

    fn writes(&self, id: &GroupId) -> Probe<Writes> {
        let latest = self.peer.group(id).written_at.map(at);
        match self.faults.read {
            Some(FailedRead::Writes) => timed_out(),
            _ => Probe::Found(Writes { latest, ..Writes::default() }),
        }
    }

    fn execute(&mut self, plans: &[GroupPlan]) -> Attempts {
        let mut attempts = Attempts::default();
        for plan in plans.iter().filter(|plan| plan.has_writes()) {
            self.record(plan);
            for expiry in plan.closings() {
                let attempt = self.close(plan, expiry).unwrap_or_else(|stopped| stopped);
                attempts.expiries.insert(expiry.booking.clone(), attempt);
            }
            for resource in plan.deletes() {
                let attempt = match attempts.hold_on(resource, plan) {
                    Some(reason) => Attempt::stopped_by(reason),
                    None => self.delete(plan, resource).unwrap_or_else(|stopped| stopped),
                };
                attempts.deletes.insert(resource.id.clone(), attempt);
            }
        }
        attempts
    }

    fn record(&mut self, plan: &GroupPlan) {
        let journal = &mut self.peer.group_mut(plan.id()).journal;
        for intent in plan.intents("test", None) {
            let entry = journal.entry(intent.action.key(plan.id())).or_insert(Unsettled {
                action: intent.action,
                outcome: Outcome::Open,
                updated_at: self.moment.now,
                emptying_began: false,
                attempts: 0,
                detail: None,
                retry_at: None,
                was_refused: false,
            });
            (entry.outcome, entry.attempts) = (Outcome::Open, entry.attempts + 1);
        }
    }

    fn reread(&self, id: &GroupId) -> Reread {
        let (orders, seen) = (Arc::new(self.stored.orders.clone()), self.read(id).seen());
        Reread { moment: self.moment, good_until: some_instant(), orders, seen }
    }

    fn close(&mut self, plan: &GroupPlan, expiry: &Expiry) -> Result<Attempt, Attempt> {
        assert!(Clearance::to_expire(self.reread(plan.id()), self.rules)?.includes(expiry));
        let group = self.peer.group_mut(plan.id());
        let row = (0..group.rows.len()).find(|row| group.booking_id(*row) == expiry.booking);
        group.rows[row.unwrap()].state = expiry.to;
        self.written[group.index].expired.push((expiry.booking.clone(), expiry.to));
        Ok(Attempt::Done)
    }

    fn delete(&mut self, plan: &GroupPlan, resource: &Resource) -> Result<Attempt, Attempt> {
        let mut fresh = self.reread(plan.id());
        let is_read_again = |kind| IN_NAMESPACE.contains(&kind) || kind == Kind::Volume;
        fresh.seen.resources.retain(|it| is_read_again(it.kind()) || it.id == resource.id);
        fresh.seen.activity.writes = Probe::NotMade;
        if plan.depends_on_writes(resource) && plan.seen.own(Kind::Bucket).next().is_some() {
            fresh.seen.activity.writes = match self.writes(plan.id()) {
                Probe::Failed(cause) => return Err(Attempt::Failed(Reason::ReadFailed(cause))),
                writes => writes,
            };
        }
        Clearance::to_tear_down(resource, plan, fresh, self.rules)?;
        if self.faults.delete == Some(resource.kind()) {
            return Err(Attempt::failed("refused"));
        }
        let group = self.peer.group_mut(plan.id());
        group.delete(&resource.id, self.moment.now);
        self.written[group.index].deleted.insert(resource.id.clone());
        Ok(if resource.kind() == Kind::Namespace { Attempt::Accepted } else { Attempt::Done })
    }

    fn store_timers(&mut self, changes: TimerChanges) {
        if !self.rules.request.apply {
            return;
        }
        for id in &changes.dropped {
            self.peer.group_mut(id).timers = None;
        }
        for TimersUpdate { group, mut timers, locations, .. } in changes.updated {
            let stored = &mut self.peer.group_mut(&group).timers;
            let earlier = stored.take().unwrap_or_default().deadlines.into_iter();
            timers.deadlines.retain(|it| locations.contains(&it.location));
            timers.deadlines.extend(earlier.filter(|it| !locations.contains(&it.location)));
            *stored = Some(timers);
        }
    }

    fn store(&mut self, settlement: &Settlement) {
        for conclusion in &settlement.conclusions {
            let entry = self.peer.group_mut(&conclusion.group).journal.get_mut(&conclusion.key());
            let entry = entry.expect("it was recorded before it was sent");
            (entry.outcome, entry.retry_at) = (conclusion.outcome, conclusion.retry_at);
            entry.updated_at = self.moment.now;
        }
        for (id, ending) in &settlement.orders_ended {
            let order = self.peer.orders.iter_mut().find(|order| order.id == *id);
            order.expect("a given order").ended.get_or_insert(*ending);
        }
    }
}
