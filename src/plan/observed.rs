//! All that is known of one run. A plan is made from the first read of it, and a clearance from the last.

use jiff::Timestamp;

use super::Hosting;
use crate::model::{Activity, Detail, GroupId, Kind, PodSighting, Records, Resource};

#[derive(Clone, Debug)]
pub struct Observed {
    pub id: GroupId,
    pub records: Records,
    pub hosting: Hosting,
    pub activity: Activity,
    pub resources: Vec<Resource>,
}

impl Observed {
    /// A run of which only the records have been read.
    pub fn new(id: GroupId, records: Records, hosting: Hosting) -> Self {
        Self { id, records, hosting, activity: Activity::default(), resources: Vec::new() }
    }

    /// Whether one of its bookings has an expected end still ahead.
    pub fn is_booked(&self, now: Timestamp) -> bool {
        self.records.bookings.iter().any(|booking| booking.end.is_some_and(|end| now < end))
    }

    /// Whether an object in its bucket would be a sign of life.
    pub fn bucket_counts_as_activity(&self, now: Timestamp) -> bool {
        self.hosting != Hosting::NotHere && self.is_booked(now)
    }

    /// The run's own resources of that kind.
    pub fn own(&self, kind: Kind) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(move |resource| resource.is(kind))
    }

    pub fn namespace(&self) -> Option<&Resource> {
        self.own(Kind::Namespace).next()
    }

    pub fn has_remaining_namespace(&self) -> bool {
        self.namespace().is_some_and(|namespace| namespace.deleting_since.is_none())
    }

    /// The pods of a namespace that is Terminating are being stopped, which is not activity.
    pub fn pods_that_count(&self) -> Option<&PodSighting> {
        self.activity.pod.found().filter(|_| self.has_remaining_namespace())
    }

    /// Whether deleting the namespace would destroy a snapshot or a volume's data. A claim whose volume was not
    /// seen is assumed to.
    pub fn namespace_holds_data(&self) -> bool {
        let is_retained = |it: &&Resource| it.volume().is_some_and(|volume| volume.retains_data);
        let survives =
            |name| self.resources.iter().filter(is_retained).any(|it| it.id.name == name);
        let may_hide_snapshots =
            |it: &Resource| matches!(it.detail, Detail::Namespace { may_hide_snapshots: true, .. });
        !self.own(Kind::Claim).filter_map(Resource::bound_volume).all(survives)
            || self.own(Kind::Snapshot).next().is_some()
            || self.namespace().is_some_and(may_hide_snapshots)
    }

    pub fn owns_anything(&self) -> bool {
        self.resources.iter().any(|resource| resource.owned)
    }

    /// Adds the resource, or replaces what was known of it.
    pub fn learn(&mut self, resource: Resource) {
        self.resources.retain(|known| known.id != resource.id);
        self.resources.push(resource);
    }
}
