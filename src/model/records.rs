//! Every record of one run. A recurring schedule has thousands, nearly all closed and alike, so
//! those that no rule distinguishes are only counted.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::{Booking, Execution, PeerId, Phase, RecordKind, RecordRef, Unreadable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Records {
    pub bookings: Vec<Booking>,
    pub executions: Vec<Execution>,
    pub unreadable: Vec<Unreadable>,
    /// Closed records that exist and are not in the lists.
    pub omitted_bookings: usize,
    pub omitted_executions: usize,
    pub omitted_checksum: Checksum,
    pub labels: Labels,
}

/// The names that a run has in its records.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Labels {
    /// The record that they come from. The greatest is the best: the latest execution.
    pub source: Option<(RecordKind, Option<Timestamp>)>,
    pub workflow: Option<String>,
    pub creator: Option<String>,
    pub creator_name: PeerName,
}

/// A creator can be the `_id` of a peer, which then has a readable name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum PeerName {
    #[default]
    None,
    Known(Arc<str>),
    /// The peers could not be read.
    Unreadable,
}

/// What helps a person to recognise a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub workflow: Option<String>,
    pub creator: Option<String>,
    /// The name of the peer whose `_id` is `creator`.
    pub creator_name: Option<Arc<str>>,
    /// The latest start or expected end that has passed, unless the run is healthy.
    pub ended_at: Option<Timestamp>,
}

/// A summary of a run's records, so that a later scan can detect that they have changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(String);

/// The sum of a hash of each record, over every field that a rule reads. Unlike a [`Fingerprint`],
/// it covers the omitted records too. Checksums are stored, so the hashed text must stay as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checksum(i64);

trait Checked {
    fn checksum(&self) -> Checksum;
}

impl Checksum {
    fn of(record: RecordRef, rest: fmt::Arguments<'_>) -> Self {
        let RecordRef { kind, id, state, start, end } = record;
        let text = format!("{kind} {id} {state} {} {} {rest}", millis(start), millis(end));
        Self(u128::from_be_bytes(Md5::digest(text).into()) as i64)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl From<Checksum> for i64 {
    fn from(checksum: Checksum) -> Self {
        checksum.0
    }
}

impl Checked for Booking {
    fn checksum(&self) -> Checksum {
        let kind = self.resource_type.unwrap_or_default();
        let resource = self.resource_id.as_ref().map(ToString::to_string).unwrap_or_default();
        let peer = self.destination.as_ref().map_or("", PeerId::as_str);
        Checksum::of(self.into(), format_args!("{kind} {resource} {peer}"))
    }
}

impl Checked for Execution {
    fn checksum(&self) -> Checksum {
        Checksum::of(self.into(), format_args!(""))
    }
}

fn millis(date: Option<Timestamp>) -> i64 {
    date.map_or(0, Timestamp::as_millisecond)
}

impl Labels {
    /// Takes the other's labels if it has any and comes from a better record.
    pub fn learn(&mut self, other: Self) {
        if (other.workflow.is_some() || other.creator.is_some()) && other > *self {
            *self = other;
        }
    }
}

impl About {
    pub fn new(labels: &Labels, ended_at: Option<Timestamp>) -> Self {
        let (workflow, creator) = (labels.workflow.clone(), labels.creator.clone());
        let creator_name = match &labels.creator_name {
            PeerName::Known(name) => Some(Arc::clone(name)),
            PeerName::None | PeerName::Unreadable => None,
        };
        Self { workflow, creator, creator_name, ended_at }
    }

    /// The creator as a person knows it.
    pub fn owner(&self) -> Option<&str> {
        self.creator_name.as_deref().or(self.creator.as_deref())
    }

    /// As in `nightly-training  by ada`.
    pub fn names(&self) -> String {
        let by = self.owner().map(|creator| format!("by {creator}"));
        Vec::from_iter(self.workflow.iter().cloned().chain(by)).join("  ")
    }

    /// Takes from `other` what is not known here.
    pub fn fill_from(&mut self, other: Self) {
        self.workflow = self.workflow.take().or(other.workflow);
        self.creator = self.creator.take().or(other.creator);
        self.creator_name = self.creator_name.take().or(other.creator_name);
        self.ended_at = self.ended_at.or(other.ended_at);
    }
}

impl Records {
    /// How many of the latest closed records of each kind are never omitted.
    pub const LATEST: usize = 20;

    /// The readable records, executions first.
    pub fn iter(&self) -> impl Iterator<Item = RecordRef> {
        let executions = self.executions.iter().map(RecordRef::from);
        executions.chain(self.bookings.iter().map(RecordRef::from))
    }

    pub fn open(&self) -> impl Iterator<Item = RecordRef> {
        self.iter().filter(|record| record.state.phase() != Phase::Closed)
    }

    /// The open records whose dates can never make them overdue or stale.
    pub fn undated(&self) -> impl Iterator<Item = RecordRef> {
        let is_waiting = |it: &RecordRef| it.state.phase() == Phase::Waiting;
        self.open().filter(move |it| it.start.is_none() && (it.end.is_none() || is_waiting(it)))
    }

    /// Whether there is a readable record of that kind.
    pub fn has(&self, kind: RecordKind) -> bool {
        match kind {
            RecordKind::Booking => self.bookings.len() + self.omitted_bookings > 0,
            RecordKind::Execution => self.executions.len() + self.omitted_executions > 0,
        }
    }

    pub fn len(&self) -> usize {
        let omitted = self.omitted_bookings + self.omitted_executions;
        self.bookings.len() + self.executions.len() + self.unreadable.len() + omitted
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The latest start or expected end that has passed. When records dated in the future have
    /// pushed others out of the lists, it may be among those, and is not known.
    pub fn last_date(&self, now: Timestamp) -> Option<Timestamp> {
        let is_hidden = self.omitted_bookings + self.omitted_executions > 0
            && self
                .iter()
                .any(|record| record.state.phase() == Phase::Closed && record.start > Some(now));
        self.dates().filter(|date| *date <= now && !is_hidden).max()
    }

    pub fn dates(&self) -> impl Iterator<Item = Timestamp> {
        self.iter().flat_map(|record| [record.start, record.end]).flatten()
    }

    /// Puts the records in one order, so that two reads of an unchanged run compare equal.
    pub fn sort(&mut self) {
        self.bookings.sort_unstable();
        self.executions.sort_unstable();
        self.unreadable.sort_unstable();
    }

    /// Omits the closed records that change no rule's answer. The result does not depend on the
    /// order of the records, or on how often this was called while they arrived.
    pub fn compact(&mut self) {
        let omitted = &mut self.omitted_checksum;
        self.omitted_bookings += thin_out(&mut self.bookings, omitted, |booking| {
            let Booking { state, resource_type, resource_id, destination, .. } = booking;
            (*state, *resource_type, resource_id.clone(), destination.clone())
        });
        self.omitted_executions +=
            thin_out(&mut self.executions, omitted, |execution| execution.state);
    }

    pub fn checksum(&self) -> Checksum {
        let bookings = self.bookings.iter().map(Checked::checksum);
        let listed = bookings.chain(self.executions.iter().map(Checked::checksum));
        listed.fold(self.omitted_checksum, Checksum::and)
    }

    /// Fingerprints are stored, so the text that is hashed must stay as it is.
    pub fn fingerprint(&self) -> Fingerprint {
        let readable = self.iter().map(|RecordRef { kind, id, state, start, end }| {
            format!("{kind} {id} {state} {} {}", millis(start), millis(end))
        });
        let unreadable =
            self.unreadable.iter().map(|record| format!("{} {}", record.kind, record.id));
        let mut lines: Vec<_> = readable.chain(unreadable).collect();
        lines.sort_unstable();
        let digest = Md5::digest(format!("{}\n{}", self.len(), lines.join("\n")));
        Fingerprint(format!("{:032x}", u128::from_be_bytes(digest.into())))
    }
}

/// Keeps the open records, the latest closed ones, and of the closed ones that share a `likeness`
/// the one that ends last. Returns how many were dropped, and adds them to `omitted`.
fn thin_out<T: Ord + Checked, Likeness: Ord>(
    records: &mut Vec<T>,
    omitted: &mut Checksum,
    likeness: impl Fn(&T) -> Likeness,
) -> usize
where
    for<'a> RecordRef: From<&'a T>,
{
    let before = records.len();
    if before <= Records::LATEST {
        return 0;
    }
    records.sort_by_cached_key(|record| {
        let RecordRef { start, id, .. } = record.into();
        Reverse((start, id))
    });
    let mut stays = vec![true; before];
    let mut last_to_end = BTreeMap::new();
    let all = records.iter().map(RecordRef::from).enumerate();
    let closed = all.filter(|(_, record)| record.state.phase() == Phase::Closed);
    for (rank, (index, record)) in closed.enumerate() {
        stays[index] = rank < Records::LATEST;
        let candidate = (record.end, Reverse(index));
        let last = last_to_end.entry(likeness(&records[index])).or_insert(candidate);
        *last = candidate.max(*last);
    }
    last_to_end.into_values().for_each(|(_, Reverse(index))| stays[index] = true);
    let mut stays = stays.into_iter();
    let gone = records.extract_if(.., |_| stays.next() == Some(false));
    *omitted = gone.map(|record| record.checksum()).fold(*omitted, Checksum::and);
    before - records.len()
}
