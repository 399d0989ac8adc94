//! A peer in miniature: runs that come and go, and the servers that hold their records and
//! resources. It knows what really happened, while the rules see only what `scanner` reads of it.

use std::sync::LazyLock;

use super::*;

/// On an unattended site, the minutes for which stale and unclaimed runs stay, and the first run's data.
pub const ABANDONED_AFTER: i64 = 8 * DAY;
pub const TEAMS_RETENTION: i64 = 9 * DAY;
static TEAM: LazyLock<WholeName> = LazyLock::new(|| WholeName::new("team-0").unwrap());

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
    pub written_at: Option<i64>,
    pub launched_at: i64,
    /// Stored in MongoDB, so it outlives a restart.
    pub timers: Option<Timers>,
    /// So are its journal entries, by their keys.
    pub journal: BTreeMap<String, Unsettled>,
}

#[derive(Clone, Debug)]
pub struct Peer {
    pub settings: Settings,
    pub groups: [Group; GROUPS],
    pub now: i64,
    pub started: i64,
    /// The daemon's.
    pub memory: Memory,
    pub has_daemon: bool,
    /// How many minutes the host's clock is ahead.
    pub skew: i64,
    pub orders: Vec<Order>,
    pub heartbeats: BTreeMap<Location, Heartbeat>,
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
            heartbeats: BTreeMap::new(),
        };
        for event in &history.events {
            match *event {
                Event::Group(index, ref change) => {
                    peer.groups[index].change(change, peer.settings.is_provider[index], peer.now);
                }
                Event::Wait(minutes) => peer.wait(minutes, None),
                Event::Restart => peer.restart(),
                Event::Scan(scan, faults) => {
                    before_scan(&peer, faults);
                    peer.scan(scan, faults);
                }
            }
        }
        peer
    }

    pub fn restart(&mut self) {
        (self.has_daemon, self.started, self.memory) = (true, self.now, Memory::default());
    }

    /// Time passes. A daemon goes on scanning, but finds nothing to do until the next real scan.
    pub fn wait(&mut self, minutes: i64, failure: Option<FailedRead>) {
        let (end, policy) = (self.now + minutes, self.policy());
        while self.now < end {
            self.now = end.min(self.now + 60);
            if self.has_daemon {
                self.store_heartbeats_only(&policy, failure);
            }
        }
        self.groups.iter_mut().for_each(Group::finish_deletes);
    }

    pub fn policy(&self) -> Policy {
        let Settings { retention, failed_retention, is_unattended, .. } = self.settings;
        let [abandoned, of_team] =
            [ABANDONED_AFTER, TEAMS_RETENTION].map(|it| is_unattended.then(|| minutes(it as u64)));
        let rule = RetentionRule {
            name: "team".to_owned(),
            creator: Some(TEAM.clone()),
            workflow: None,
            periods: Periods { volume: of_team, bucket: of_team, ..Periods::default() },
        };
        let retention_rules = RetentionRules {
            failed: periods(failed_retention),
            named: vec![rule],
            stale: abandoned,
            unclaimed: abandoned,
        };
        Policy {
            retention,
            retention_rules,
            exclusive_servers: is_unattended.then(|| ServerName::new(SERVER)).into_iter().collect(),
            erases_retained: is_unattended,
            ..world().policy
        }
    }

    pub fn moment(&self) -> Moment {
        Moment { now: at(self.now), host_now: at(self.now + self.skew), warming_up: false }
    }

    pub fn is_paused(&self) -> bool {
        self.orders.iter().any(|order| order.group().is_none() && order.is_in_effect(at(self.now)))
    }

    fn is_kept(&self, group: &Group) -> bool {
        let is_keep = |order: &&Order| matches!(order.directive, Directive::Keep { .. });
        let mut keeps = self.orders.iter().filter(is_keep);
        keeps.any(|keep| keep.group() == Some(&group.id()) && keep.is_in_effect(at(self.now)))
    }

    fn is_marked(&self, resource: &Resource) -> bool {
        resource.marker.as_ref().is_some_and(|marker| marker.holds(at(self.now)))
    }

    /// What a user has been promised will protect the resource, whatever the records say.
    pub fn protection(&self, group: &Group, resource: &Resource) -> Option<&'static str> {
        let marked = |kinds: &[Kind]| {
            group.resources.iter().any(|it| kinds.contains(&it.kind()) && self.is_marked(it))
        };
        let is_erased_for_it = self.settings.is_unattended && resource.id.name == "pvc-retained";
        let protections = [
            (!resource.owned && !is_erased_for_it, "not the group's"),
            (resource.deleting_since.is_some(), "deleted already"),
            (resource.detail == Detail::Node { ready: true }, "ready"),
            (self.is_kept(group), "kept"),
            (self.is_marked(resource), "marked"),
            (marked(&[Kind::Namespace]), "namespace marked"),
            (resource.is(Kind::Namespace) && marked(&IN_NAMESPACE), "content marked"),
            (resource.volume().is_some_and(|volume| volume.other_user.is_some()), "shared"),
            (resource.is(Kind::Namespace) && group.shares_erased_disk(), "its disk shared"),
            (resource.kind().is_in_minio() && !group.has_storage_here(), "not hosted"),
        ];
        protections.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }

    /// A resource that nothing protects. A marker in the cluster, or a shared disk, may keep the
    /// rest of the run there.
    pub fn left_behind(&self) -> Option<&Resource> {
        self.groups.iter().find_map(|group| {
            let is_in_cluster = |it: &Resource| !it.kind().is_in_minio();
            let has_marker =
                group.resources.iter().any(|it| is_in_cluster(it) && self.is_marked(it));
            let may_stay = |it: &Resource| {
                ((has_marker || group.shares_erased_disk()) && is_in_cluster(it))
                    || self.protection(group, it).is_some()
            };
            group.resources.iter().find(|it| !may_stay(it))
        })
    }

    /// The run as a scan reads it, without the watchdog's own documents.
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
        world.records.labels.creator =
            (!group.rows.is_empty()).then(|| format!("team-{}", group.index));
        if group.has_pod {
            let state = if group.is_under_way() {
                group.pod_state.unwrap_or(PodState::Running)
            } else {
                PodState::Ended
            };
            world = world.pod(pod_since(state, at(group.launched_at)));
        }
        if group.written_at.is_some() {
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
            Some(FailedRead::Server) => {
                world.resources.retain(|resource| !resource.kind().is_in_minio());
                (world.activity.filled_bucket, world.activity.writes) = (timed_out(), timed_out());
            }
            Some(FailedRead::Record(_) | FailedRead::Writes) | None => {}
        }
        if !self.settings.knows_peer {
            world = world.peer_unknown();
        }
        World { policy: self.policy(), moment: self.moment(), ..world }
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

    pub fn has_storage_here(&self) -> bool {
        self.rows.iter().any(|row| row.kind == RecordKind::Booking && row.storage == Storage::Here)
    }

    pub fn write(&mut self, now: i64) {
        if self.resources.iter().any(|resource| resource.is(Kind::Bucket)) {
            self.written_at = Some(now);
        }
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
                self.provision(run, now);
            }
            Change::Launch { state, missed } => {
                let can_launch = |run: &usize| {
                    let mut rows = self.rows.iter().filter(|row| row.run == *run);
                    self.runs[*run] == Run::Booked && rows.all(|row| WAITING.contains(&row.state))
                };
                if let Some(run) = (0..self.runs.len()).find(can_launch) {
                    self.advance(run, Run::UnderWay, state, missed);
                    (self.has_pod, self.launched_at) = (true, now);
                    self.write(now);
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
            Change::Unmark => self.resources.iter_mut().for_each(|resource| resource.marker = None),
            Change::Write => self.write(now),
            Change::Snapshot | Change::DeletePolicy if !self.is_under_way() => {}
            Change::Snapshot => {
                let mut snapshot = Resource { created_at: Some(at(now)), ..snapshot() };
                snapshot.id.uid = Some(format!("{}-{}", self.index, self.runs.len()));
                let has = |kind| self.resources.iter().any(|it| it.is(kind));
                if has(Kind::Claim) && !has(Kind::Snapshot) {
                    self.resources.push(snapshot);
                }
            }
            Change::DeletePolicy => self.volumes().for_each(|it| it.retains_data = false),
            Change::ToggleSharing => self.volumes().for_each(|volume| {
                let other = DiskUser::Volume("other".to_owned());
                volume.other_user = volume.other_user.is_none().then(|| other.into());
            }),
        }
    }

    fn volumes(&mut self) -> impl Iterator<Item = &mut Volume> {
        self.resources.iter_mut().filter(|it| it.owned).filter_map(|it| match &mut it.detail {
            Detail::Volume(volume) => Some(volume),
            _ => None,
        })
    }

    /// What a user would lose with the resource: for a namespace, the data that it takes with it.
    pub fn lost_with<'a>(&'a self, resource: &'a Resource) -> &'a Resource {
        let is_erased = |it: &&Resource| it.volume().is_some_and(|volume| !volume.retains_data);
        let mut all = self.resources.iter();
        let data = all.find(|it| it.is(Kind::Snapshot) || is_erased(it));
        data.filter(|_| resource.is(Kind::Namespace)).unwrap_or(resource)
    }

    /// Whether deleting the namespace would erase a disk that something else uses.
    fn shares_erased_disk(&self) -> bool {
        let mut volumes = self.resources.iter().filter_map(Resource::volume);
        volumes.any(|volume| volume.other_user.is_some() && !volume.retains_data)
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
            provisioned_volume(true, Some(at(now))).called("pvc-retained").foreign(),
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
        self.written_at.take_if(|_| id.kind == Kind::Bucket);
    }

    fn finish_deletes(&mut self) {
        if self.resources.iter().any(|resource| resource.deleting_since.is_some()) {
            self.resources.retain(|resource| !IN_NAMESPACE.contains(&resource.kind()));
            self.has_pod = false;
        }
    }
}
