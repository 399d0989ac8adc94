//! One scan of the miniature peer. Every decision is the product's: triage, questions, plan,
//! clearances and settle. Only the reads and the writes are simulated.

use super::*;
use crate::testing::some_instant;

/// What one scan wrote for one group.
#[derive(Debug, Default)]
pub struct Written {
    pub expired: Vec<(RecordId, State)>,
    pub deleted: BTreeSet<ResourceId>,
}

struct Scan {
    request: Request,
    policy: Policy,
    faults: Faults,
    stored: Arc<Stored>,
    caps: Caps,
    healthy: BTreeSet<GroupId>,
    halted: Vec<(GroupId, Reason)>,
    plans: Vec<Plan>,
    written: [Written; GROUPS],
}

impl Scan {
    fn rules<'a>(&'a self, peer: &'a Peer) -> Rules<'a> {
        Rules { request: &self.request, policy: &self.policy, memory: &peer.memory }
    }
}

impl Peer {
    pub fn scan(&mut self, faults: Faults) -> [Written; GROUPS] {
        let request = Request {
            unattended: self.has_daemon,
            ..daemon_request(self.settings.teardowns_per_scan)
        };
        self.memory.reconcile(&[], self.orders.clone(), at(self.now));
        let mut scan = Scan {
            policy: self.read(&self.groups[0], None).policy,
            stored: Arc::new(self.stored()),
            caps: request.caps.clone(),
            healthy: BTreeSet::new(),
            halted: Vec::new(),
            plans: Vec::new(),
            written: Default::default(),
            request,
            faults,
        };
        for part in [Part::Expiry, Part::Cluster, server()] {
            let snapshot = self.observe(&mut scan);
            self.store(&settle_census(&scan.healthy, &scan.stored, scan.rules(self)));
            self.one_part(&mut scan, &part, snapshot);
        }
        self.store(&settle_site(&scan.plans, scan.healthy.len(), &scan.stored, scan.rules(self)));
        for index in 0..GROUPS {
            if Oracle::of(self, &self.groups[index]).is_finished() {
                self.groups[index].finished_at.get_or_insert(self.now);
            }
        }
        scan.written
    }

    fn one_part(&mut self, scan: &mut Scan, part: &Part, mut snapshot: Snapshot) {
        loop {
            let asked = questions(&snapshot, part, scan.rules(self), &scan.caps);
            if asked.is_empty() {
                break;
            }
            snapshot.answered.extend(asked);
        }
        let rules = Rules { request: &scan.request, policy: &scan.policy, memory: &self.memory };
        let mut plan = plan(&snapshot, part, rules, &mut scan.caps);
        let mut attempts = Attempts::default();
        plan.groups.iter().for_each(|group| self.execute(scan, group, &mut attempts));
        let settlement = settle(&plan, &attempts, &scan.stored);
        scan.halted.extend_from_slice(&settlement.halted);
        self.memory.back_off(&settlement.failures, at(self.now));
        self.store(&settlement);
        plan.drop_the_idle(&scan.stored, &scan.request);
        scan.plans.push(plan);
    }

    fn group(&self, id: &GroupId) -> &Group {
        self.groups.iter().find(|group| group.id() == *id).unwrap()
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
        let mut stored = Stored {
            awaited_bookings: [].into(),
            new_attendance: None,
            orders: self.orders.iter().cloned().collect(),
            unsettled: self.groups.iter().filter_map(unsettled).collect(),
            clocks: self
                .groups
                .iter()
                .filter_map(|group| Some((group.id(), group.clock?.into())))
                .collect(),
        };
        stored.attend(self.attendance, self.memory.attended_at, self.has_daemon, at(self.now));
        stored
    }

    fn observe(&self, scan: &mut Scan) -> Snapshot {
        let worlds = self.groups.each_ref().map(|group| self.read(group, scan.faults.read));
        let mut groups = BTreeMap::new();
        for world in &worlds {
            let triage =
                triage(world.id.clone(), summary(&world.records), &world.policy, world.moment);
            scan.healthy.extend(triage.is_healthy().then(|| world.id.clone()));
            if triage != Triage::Healthy || scan.stored.awaited().any(|id| *id == world.id) {
                groups.insert(world.id.clone(), world.observed());
            }
        }
        Snapshot {
            stored: Arc::clone(&scan.stored),
            halted: scan.halted.iter().cloned().collect(),
            groups,
            answered: [].into(),
            ..snapshot_of(&worlds)
        }
    }

    fn execute(&mut self, scan: &mut Scan, planned: &GroupPlan, attempts: &mut Attempts) {
        let (id, now) = (planned.id(), at(self.now));
        for intent in planned.intents("test", None) {
            let entry = Unsettled {
                action: intent.action,
                outcome: Outcome::Open,
                updated_at: now,
                emptying_began: false,
            };
            self.group_mut(id).journal.insert(entry.action.key(id), entry);
        }
        let fresh = |peer: &Self, faults: Faults| {
            peer.read(peer.group(id), faults.read).reread(some_instant())
        };
        for expiry in planned.closings() {
            let cleared = Clearance::to_expire(fresh(self, scan.faults), scan.rules(self));
            let attempt = cleared.map_or_else(
                |stopped| stopped,
                |clearance| {
                    assert!(clearance.includes(expiry));
                    let group = self.group_mut(id);
                    let row =
                        (0..group.rows.len()).find(|row| group.booking_id(*row) == expiry.booking);
                    group.rows[row.unwrap()].state = expiry.to;
                    scan.written[group.index].expired.push((expiry.booking.clone(), expiry.to));
                    Attempt::Done
                },
            );
            attempts.expiries.insert(expiry.booking.clone(), attempt);
        }
        for resource in planned.deletes() {
            let cleared = match attempts.hold_on(resource, planned) {
                Some(reason) => Err(Attempt::stopped_by(reason)),
                None => Clearance::to_tear_down(
                    resource,
                    planned,
                    fresh(self, scan.faults),
                    scan.rules(self),
                ),
            };
            let attempt = match cleared {
                Err(stopped) => stopped,
                Ok(_) if scan.faults.delete == Some(resource.kind()) => Attempt::failed("refused"),
                Ok(_) => {
                    let group = self.group_mut(id);
                    group.delete(&resource.id, now);
                    scan.written[group.index].deleted.insert(resource.id.clone());
                    if resource.kind() == Kind::Namespace {
                        Attempt::Accepted
                    } else {
                        Attempt::Done
                    }
                }
            };
            attempts.deletes.insert(resource.id.clone(), attempt);
        }
    }

    fn store(&mut self, settlement: &Settlement) {
        for conclusion in &settlement.conclusions {
            let entry = self.group_mut(&conclusion.group).journal.get_mut(&conclusion.key());
            entry.expect("it was recorded before it was sent").outcome = conclusion.outcome;
        }
        for id in &settlement.clocks_dropped {
            self.group_mut(id).clock = None;
        }
        for (id, ending) in &settlement.orders_ended {
            let order =
                self.orders.iter_mut().find(|order| order.id == *id).expect("a given order");
            order.ended.get_or_insert(*ending);
        }
        self.attendance = settlement.attendance.or(self.attendance);
        if self.has_daemon {
            self.memory.attended_at = self.attendance.map(|stored| stored.last_at);
        }
        for (id, clock) in settlement.clocks_started.iter().chain(&settlement.clocks_moved) {
            self.group_mut(id).clock = Some(*clock);
        }
    }
}
