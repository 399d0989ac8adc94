//! A peer in miniature: runs that come and go, and the servers that hold their records and
//! resources. It knows what really happened, while the rules see only what `scanner` reads of it.

use super::*;

/// One booking or execution. Times are minutes from [`NOW`].
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub kind: RecordKind,
    pub state: State,
    pub start: i64,
    pub storage: Storage,
    pub run: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Run {
    Booked,
    UnderWay,
    Over,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub index: usize,
    pub rows: Vec<Row>,
    pub runs: Vec<Run>,
    pub resources: Vec<Resource>,
    /// A run leaves its pod in the namespace and its results in the bucket.
    pub has_pod: bool,
    /// What the pod of a run that is under way is doing, if it is not Running.
    pub pod_state: Option<PodState>,
    pub has_object: bool,
    pub launched_at: i64,
    /// The first scan since the last booking at which the oracle found it Finished.
    pub finished_at: Option<i64>,
    /// Stored in MongoDB, so it outlives a restart.
    pub clock: Option<Clock>,
    /// So are its journal entries, by their keys.
    pub journal: BTreeMap<String, Unsettled>,
}

#[derive(Clone, Debug)]
pub struct Peer {
    pub settings: Settings,
    pub groups: [Group; GROUPS],
    pub now: i64,
    pub started: i64,
    pub memory: Memory,
    /// Without one, a scan is a command's.
    pub has_daemon: bool,
    /// How many minutes the host's clock is ahead.
    pub skew: i64,
    pub orders: Vec<Order>,
    pub attendance: Option<Attendance>,
}

impl Peer {
    /// Plays the history, calling `before_scan` each time that a scan is about to run.
    pub fn play(history: &History, mut before_scan: impl FnMut(&Self, Faults)) -> Self {
        let mut peer = Self {
            settings: history.settings,
            groups: std::array::from_fn(|index| Group { index, ..Group::default() }),
            now: 0,
            started: -DAY,
            memory: Memory::default(),
            has_daemon: true,
            skew: 0,
            orders: Vec::new(),
            attendance: None,
        };
        for event in &history.events {
            match *event {
                Event::Group(index, ref change) => {
                    peer.groups[index].change(change, peer.settings.is_provider[index], peer.now);
                }
                Event::Wait(minutes) => peer.wait(minutes),
                Event::Restart => (peer.started, peer.memory) = (peer.now, Memory::default()),
                Event::Scan(faults) => {
                    before_scan(&peer, faults);
                    peer.scan(faults);
                }
            }
        }
        peer
    }

    pub fn wait(&mut self, minutes: i64) {
        let is_unbroken = |stored: &&mut Attendance| {
            self.has_daemon
                && self.memory.attended_at.is_some_and(|known| known <= stored.last_at)
                && elapsed(stored.last_at, at(self.now)) <= Attendance::LONGEST_GAP
        };
        if let Some(stored) = self.attendance.as_mut().filter(is_unbroken) {
            stored.last_at = at(self.now + minutes);
            self.memory.attended_at = Some(stored.last_at);
        }
        self.now += minutes;
        self.groups.iter_mut().for_each(Group::finish_deletes);
    }

    pub fn is_warming_up(&self) -> bool {
        self.now == self.started
    }

    /// The group as a scan reads it.
    pub fn read(&self, group: &Group, failure: Option<FailedRead>) -> World {
        let mut world =
            World { id: group.id(), ..world() }.at(at(self.now)).with(group.resources.clone());
        for (index, row) in group.rows.iter().enumerate() {
            let start = Some(at(row.start));
            world = match (row.kind, row.storage) {
                _ if matches!(failure, Some(FailedRead::Record(failed)) if failed == index) => {
                    world.unreadable(row.kind)
                }
                (RecordKind::Execution, _) => world.execution_at(row.state, start),
                (RecordKind::Booking, storage) => {
                    world.booking_at(row.state, start).amend(|booking| {
                        booking.id = group.booking_id(index);
                        if storage != Storage::Unbooked {
                            booking.resource_type = Some(STORAGE);
                        }
                        if storage == Storage::Elsewhere {
                            booking.destination = Some(PeerId::new("elsewhere"));
                        }
                    })
                }
            };
        }
        if group.has_pod {
            let state = if group.is_under_way() {
                group.pod_state.unwrap_or(PodState::Running)
            } else {
                PodState::Ended
            };
            world = world.pod(pod_since(state, at(group.launched_at)));
        }
        if group.has_object {
            world = world.objects(an_object());
        }
        match failure {
            Some(FailedRead::Pods) => world = world.pod(timed_out()),
            Some(FailedRead::Objects) => world = world.objects(timed_out()),
            Some(FailedRead::Peer) => world = world.peer_unknown(),
            Some(FailedRead::Resource(kind)) => {
                for resource in world.resources.iter_mut().filter(|it| it.is(kind)) {
                    // What could not be read shows no marker.
                    *resource = resource.clone().marked("false").unread();
                }
            }
            Some(FailedRead::Record(_)) | None => {}
        }
        world.policy.retention = self.settings.retention;
        world.policy.failed_retention = self.settings.failed_retention;
        (world.moment.host_now, world.orders) = (at(self.now + self.skew), self.orders.clone());
        world.moment.warming_up = self.is_warming_up();
        World { backoff: self.memory.backoff.clone(), clock: group.clock, ..world }
    }
}

impl Group {
    pub fn id(&self) -> GroupId {
        GroupId::of_record([ID, OTHER_ID][self.index])
    }

    pub fn booking_id(&self, row: usize) -> RecordId {
        RecordId::text(&format!("{}-{row:03}", self.index))
    }

    pub fn is_under_way(&self) -> bool {
        self.runs.contains(&Run::UnderWay)
    }

    /// Ends every run, and closes the records that say that it is running.
    pub fn end_all_runs(&mut self) {
        self.runs.fill(Run::Over);
        // Records that are still waiting are left for expiry to deal with.
        for row in self.rows.iter_mut().filter(|row| RUNNING.contains(&row.state)) {
            row.state = Success;
        }
    }

    pub fn change(&mut self, change: &Change, is_provider: bool, now: i64) {
        match *change {
            Change::Book { lead, state, storage } => {
                let (run, start) = (self.runs.len(), now + lead);
                let row = |kind, storage| Row { kind, state, start, storage, run };
                if !is_provider {
                    self.rows.push(row(RecordKind::Execution, Storage::Unbooked));
                }
                self.rows.push(row(RecordKind::Booking, Storage::Unbooked));
                if storage != Storage::Unbooked {
                    self.rows.push(row(RecordKind::Booking, storage));
                }
                self.runs.push(Run::Booked);
                self.finished_at = None;
                self.provision(run, now);
            }
            Change::Launch { state, missed } => {
                let can_launch = |run: &usize| {
                    let mut rows = self.rows.iter().filter(|row| row.run == *run);
                    self.runs[*run] == Run::Booked && rows.all(|row| WAITING.contains(&row.state))
                };
                if let Some(run) = (0..self.runs.len()).find(can_launch) {
                    self.advance(run, Run::UnderWay, state, missed);
                    (self.has_pod, self.has_object, self.launched_at) = (true, true, now);
                }
            }
            Change::End { state, missed } => {
                if let Some(run) = self.runs.iter().position(|run| *run != Run::Over) {
                    self.advance(run, Run::Over, state, missed);
                }
            }
            Change::Mark { index, lasting } => {
                let marker = lasting.map_or(Marker::Forever, |it| Marker::Until(at(now + it)));
                if let Some(resource) = self.resources.get_mut(index) {
                    resource.marker = Some(marker);
                }
            }
        }
    }

    fn advance(&mut self, run: usize, to: Run, state: State, missed: Missed) {
        self.runs[run] = to;
        for row in self.rows.iter_mut().filter(|row| row.run == run) {
            let is_missed = match row.kind {
                RecordKind::Execution => missed.execution,
                RecordKind::Booking => missed.bookings,
            };
            row.state = if is_missed { row.state } else { state };
        }
    }

    /// Creates whatever is missing, once the previous namespace has gone.
    fn provision(&mut self, run: usize, now: i64) {
        self.finish_deletes();
        for mut resource in [
            namespace(),
            secret("a"),
            target("a"),
            target("b"),
            source(),
            binding(),
            claim("scratch-<id>"),
            retain_volume("scratch-<id>"),
            dead_node(),
            ready_node().called("admiralty-<id>-ready"),
            account(),
            bucket(),
            bucket().called("backup-<id>").foreign(),
            retain_volume("shared").foreign(),
        ] {
            resource.created_at = Some(at(now));
            let id = &mut resource.id;
            id.uid = Some(format!("{}-{run}", self.index));
            if !self.resources.iter().any(|it| it.id.kind == id.kind && it.id.name == id.name) {
                self.resources.push(resource);
            }
        }
    }

    /// A namespace lingers. Anything else goes at once.
    pub fn delete(&mut self, id: &ResourceId, now: Timestamp) {
        let index = self.resources.iter().position(|it| it.id == *id).expect("a listed resource");
        match id.kind {
            Kind::Namespace => self.resources[index].deleting_since = Some(now),
            _ => drop(self.resources.remove(index)),
        }
        self.has_object &= id.kind != Kind::Bucket;
    }

    fn finish_deletes(&mut self) {
        if self.resources.iter().any(|resource| resource.deleting_since.is_some()) {
            self.resources.retain(|resource| !IN_NAMESPACE.contains(&resource.kind()));
            self.has_pod = false;
        }
    }
}
