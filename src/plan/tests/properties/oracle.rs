//! The design's rules written a second time, over the simulator's own rows and whole minutes. It
//! calls nothing in the planner, so that one mistake cannot hide in both.

use super::*;

const GRACE: i64 = 1;
const BOOKING_LENGTH: i64 = 60;

/// What should become of one group when every read succeeds.
pub struct Oracle<'a> {
    peer: &'a Peer,
    group: &'a Group,
    rows: Vec<Row>,
}

impl<'a> Oracle<'a> {
    pub fn of(peer: &'a Peer, group: &'a Group) -> Self {
        Self { peer, group, rows: group.rows.clone() }
    }

    fn rows(&self, kind: RecordKind) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| row.kind == kind)
    }

    fn has_only_closed(&self, kind: RecordKind) -> bool {
        self.rows(kind).count() > 0 && self.rows(kind).all(|row| CLOSED.contains(&row.state))
    }

    fn is_overdue(&self, row: &Row) -> bool {
        WAITING.contains(&row.state) && self.peer.now - row.start > GRACE
    }

    fn hosts_storage(&self) -> bool {
        self.rows.iter().any(|row| row.storage == Storage::Here)
    }

    fn may_be_running(&self) -> bool {
        let is_booked =
            self.rows(RecordKind::Booking).any(|row| row.start + BOOKING_LENGTH > self.peer.now);
        let has_traces = self.group.has_pod || (self.group.has_object && self.hosts_storage());
        self.rows.iter().any(|row| RUNNING.contains(&row.state))
            || self.group.is_under_way()
            || (is_booked && has_traces)
    }

    pub fn is_finished(&self) -> bool {
        let by_executions = self.has_only_closed(RecordKind::Execution)
            && (self.rows(RecordKind::Booking)).all(|row| {
                !WAITING.contains(&row.state)
                    || (self.is_overdue(row) && !self.peer.is_warming_up())
            });
        let is_sure = !self.may_be_running() && !self.peer.is_warming_up();
        let by_bookings = self.has_only_closed(RecordKind::Booking)
            && (self.rows(RecordKind::Execution))
                .all(|row| CLOSED.contains(&row.state) || (self.is_overdue(row) && is_sure));
        by_executions || by_bookings
    }

    /// Closes the bookings that should expire, and lists them with their new states.
    pub fn expire(&mut self) -> Vec<(RecordId, State)> {
        let mut expired = Vec::new();
        if self.peer.is_warming_up() || (self.may_be_running() && !self.is_finished()) {
            return expired;
        }
        for (index, row) in self.group.rows.iter().enumerate() {
            if row.kind == RecordKind::Booking && self.is_overdue(row) {
                let state = if row.state == Scheduled { Failure } else { Forgotten };
                self.rows[index].state = state;
                expired.push((self.group.booking_id(index), state));
            }
        }
        expired
    }

    fn is_marked(&self, resource: &Resource) -> bool {
        match &resource.marker {
            Some(Marker::Until(until)) => *until > at(self.peer.now),
            marker => marker.is_some(),
        }
    }

    fn is_retained(&self, kind: Kind) -> bool {
        let Settings { retention, failed_retention, .. } = self.peer.settings;
        let has_failed = self.rows.iter().any(|row| row.state == Failure);
        let Retention { namespace, volume, bucket, .. } =
            if has_failed { failed_retention } else { retention };
        let period = match kind {
            Kind::Secret | Kind::Target | Kind::Source | Kind::Namespace => namespace,
            Kind::Volume => volume,
            Kind::Bucket => bucket,
            _ => Duration::ZERO,
        };
        minutes(self.group.finished_at.map_or(0, |since| self.peer.now.abs_diff(since))) < period
    }

    /// Why deleting `resource` now would be wrong even for a Finished group.
    pub fn protection(&self, resource: &Resource) -> Option<&'static str> {
        let kind = resource.kind();
        let any = |test: &dyn Fn(&Resource) -> bool| self.group.resources.iter().any(test);
        let content_is_marked = any(&|it| {
            (IN_NAMESPACE.contains(&it.kind()) || it.kind() == Kind::Volume) && self.is_marked(it)
        });
        let rules = [
            (!resource.owned, "not the group's"),
            (resource.deleting_since.is_some(), "deleted already"),
            (self.is_marked(resource), "marked"),
            (any(&|it| it.kind() == Kind::Namespace && self.is_marked(it)), "namespace marked"),
            (
                content_is_marked && (IN_NAMESPACE.contains(&kind) || kind == Kind::Binding),
                "content marked",
            ),
            (self.is_retained(kind), "retained"),
            (matches!(kind, Kind::Account | Kind::Bucket) && !self.hosts_storage(), "not hosted"),
            (resource.detail == Detail::Node { ready: true }, "ready"),
            (kind == Kind::Volume && any(&|it| it.kind() == Kind::Claim), "claimed"),
            (
                kind == Kind::Node && any(&|it| it.kind() == Kind::Target) && content_is_marked,
                "target stays",
            ),
        ];
        rules.into_iter().find_map(|(applies, rule)| applies.then_some(rule))
    }
}
