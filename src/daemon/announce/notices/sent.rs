//! Which notifications were sent: a time for each key. For a lasting condition, it is the time
//! until which the notification counts as sent, and it is extended for as long as the condition is
//! seen. For an event, it is when the notification was sent.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::plan::{after, elapsed};

/// The prefix of the keys of notifications about the whole site. They are remembered for a year.
pub(super) const OF_SITE: &str = "site/";
const SITE_NOTICES_KEPT_FOR: Duration = Duration::from_hours(365 * 24);

pub(super) type Mark = (String, Timestamp);

#[derive(Default)]
pub(super) struct SentNotices {
    times: BTreeMap<String, Timestamp>,
    /// The keys that the journal does not have yet.
    unsaved: BTreeSet<String>,
}

fn forgotten_at(key: &str, time: Timestamp) -> Timestamp {
    if key.starts_with(OF_SITE) { after(time, SITE_NOTICES_KEPT_FOR) } else { time }
}

impl SentNotices {
    pub fn time(&self, key: &str) -> Option<Timestamp> {
        self.times.get(key).copied()
    }

    /// Whether this notification was already sent. If so, also extends its expiry to `until`, but
    /// only in steps that are large enough to be worth a write.
    pub fn was_sent(&mut self, (key, until): &Mark, now: Timestamp) -> bool {
        let Some(sent_until) = self.time(key).filter(|sent_until| now <= *sent_until) else {
            return false;
        };
        if elapsed(sent_until, *until) > elapsed(now, *until) / 10 {
            self.mark([(key.clone(), *until)]);
        }
        true
    }

    pub fn mark(&mut self, marks: impl IntoIterator<Item = Mark>) {
        for (key, time) in marks {
            self.unsaved.insert(key.clone());
            self.learn([(key, time)]);
        }
    }

    /// Takes in what the journal has.
    pub fn learn(&mut self, stored: impl IntoIterator<Item = Mark>) {
        for (key, time) in stored {
            let known = self.times.entry(key).or_insert(time);
            *known = time.max(*known);
        }
    }

    pub fn forget_expired(&mut self, now: Timestamp) {
        self.times.retain(|key, time| now <= forgotten_at(key, *time));
        self.unsaved.retain(|key| self.times.contains_key(key));
    }

    /// Each with its time, and with when it may be forgotten.
    pub fn unsaved(&self) -> Vec<(String, Timestamp, Timestamp)> {
        let times = self.unsaved.iter().filter_map(|key| self.times.get_key_value(key));
        times.map(|(key, time)| (key.clone(), *time, forgotten_at(key, *time))).collect()
    }

    pub fn saved(&mut self) {
        self.unsaved.clear();
    }
}
