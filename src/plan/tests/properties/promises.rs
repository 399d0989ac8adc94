//! What a user can check about a deletion from outside: from what `list` showed, what they ordered,
//! and when they wrote to the bucket. Nothing here reads a stored deadline or a clock.

use super::*;

/// What `list` showed for one resource. Times are minutes from [`NOW`].
#[derive(Clone, Copy, Debug)]
struct Shown {
    at: i64,
    due: Option<i64>,
    /// Whether an applying scan had just read all of the run. A keep that comes and goes between two
    /// such scans does not withdraw a deadline.
    is_confirmed: bool,
}

#[derive(Debug, Default)]
struct Watched {
    shown: Vec<Shown>,
    /// The shortest retention that the settings have given it, in minutes.
    shortest_retention: Option<i64>,
    /// When an operator last ended its retention by a release.
    released_at: Option<i64>,
}

/// Somebody who runs `list` at every step, and remembers the answers.
#[derive(Default)]
pub struct Reader(BTreeMap<ResourceId, Watched>);

fn retention_of(peer: &Peer, kind: Kind) -> i64 {
    peer.settings.retention.of(kind).as_secs() as i64 / 60
}

impl Reader {
    /// A pause moves every deadline by a length that is not known yet, so it confirms none.
    pub fn list(&mut self, peer: &mut Peer, is_confirmed: bool) {
        let is_confirmed = is_confirmed && !peer.is_paused();
        for step in peer.list(None).into_iter().flat_map(|plan| plan.steps) {
            let due = step.due_at.map(|due| due.duration_since(NOW).as_mins());
            let watched = self.0.entry(step.resource.id).or_default();
            watched.shown.push(Shown { at: peer.now, due, is_confirmed });
        }
    }

    /// Must be called before each applying scan.
    pub fn note_settings(&mut self, peer: &Peer) {
        for resource in peer.groups.iter().flat_map(|group| &group.resources) {
            let retention = retention_of(peer, resource.kind());
            let watched = self.0.entry(resource.id.clone()).or_default();
            let shortest = watched.shortest_retention.get_or_insert(retention);
            *shortest = retention.min(*shortest);
        }
    }

    /// An operator does without the warning. That lasts until `list` shows a later deadline.
    pub fn skip_warning(&mut self, resource: &ResourceId, now: i64) {
        let shown = Shown { at: i64::MIN, due: Some(now), is_confirmed: false };
        self.0.entry(resource.clone()).or_default().shown.push(shown);
    }

    pub fn note_release(&mut self, resource: &ResourceId, now: i64) {
        self.skip_warning(resource, now);
        self.0.entry(resource.clone()).or_default().released_at = Some(now);
    }

    pub fn was_released(&self, id: &ResourceId) -> bool {
        self.0[id].released_at.is_some()
    }

    /// Checks a deletion that was made now: a warning period ago `list` showed a deadline that has
    /// come, and it has not shown a later one since.
    pub fn check_warning(
        &self,
        id: &ResourceId,
        now: i64,
        met: &mut Situations,
    ) -> Result<(), String> {
        let Watched { shown, shortest_retention, .. } = &self.0[id];
        let period = shortest_retention.map_or(DAY, |retention| retention.min(DAY));
        let has_come = |shown: &&Shown| shown.due.is_some_and(|due| due <= now);
        let withdrawn = shown.iter().rposition(|it| it.is_confirmed && !has_come(&it));
        let since = shown[withdrawn.map_or(0, |index| index + 1)..].iter().filter(has_come);
        match since.map(|shown| shown.at).min() {
            _ if period == 0 => met.add("no retention"),
            Some(i64::MIN) => met.add("warning skipped"),
            Some(first) if first + period <= now => met.add("warned"),
            first => {
                let warning = first.map_or(0, |first| now - first);
                return Err(format!(
                    "{id} was deleted at minute {now} after a warning of {warning} minutes, and not {period}"
                ));
            }
        }
        Ok(())
    }

    /// Checks a deletion that was made now against the last write to the run's bucket.
    pub fn check_write(&self, peer: &Peer, id: &ResourceId, written_at: i64) -> Result<(), String> {
        let (age, retention) = (peer.now - written_at, retention_of(peer, id.kind));
        match age < retention && self.0[id].released_at < Some(written_at) {
            true => Err(format!(
                "{id} was deleted {age} minutes after a write to the bucket, with a retention of {retention}"
            )),
            false => Ok(()),
        }
    }
}
