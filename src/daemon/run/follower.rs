//! Follows the journal between scans, so that the daemon shows an order, or a teardown that a command
//! made, within seconds. Scans obey the orders by themselves, and need none of this.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tracing::debug;

use super::polls::surviving;
use super::scheduler::Scheduler;
use crate::backend::Result;
use crate::backend::mongo::HistoryFilter;
use crate::daemon::announce::events::Events;
use crate::daemon::announce::notices::Notices;
use crate::daemon::announce::pauses;
use crate::daemon::status::activity::DELETES_READ;
use crate::daemon::status::catch_up::CatchUp;
use crate::daemon::status::state::DaemonState;
use crate::model::{Order, OrderId};
use crate::plan::{before, elapsed};
use crate::scan::{Engine, lock};

/// The journal is read at the first interval, or up to the second where that is slow.
const READ_EVERY: (Duration, Duration) = (Duration::from_secs(2), Duration::from_secs(10));
/// However many visitors ask for a read, this long passes between two, or four times what one took.
const SHORTEST_REST: Duration = Duration::from_millis(100);
/// An order has the time at which its command began, so it can arrive this much later.
const ORDERS_ARRIVE_WITHIN: Duration = Duration::from_mins(15);
/// How many of the orders of that time are read.
const ORDERS_FOLLOWED: u32 = 10_000;
/// How much later than its time an entry can arrive.
const ENTRIES_ARRIVE_WITHIN: Duration = Duration::from_secs(10);

pub struct Follower<'a> {
    pub state: &'a Mutex<DaemonState>,
    pub events: &'a Events,
    pub notices: &'a Notices,
    pub scheduler: &'a Scheduler,
    pub catch_up: &'a CatchUp,
}

/// What the last reads showed.
#[derive(Default)]
struct Seen {
    recent_orders: Option<BTreeSet<OrderId>>,
    last_written: Option<Timestamp>,
    /// When the journal was last counted, and when it may be again.
    counted: Option<(Timestamp, Instant)>,
}

impl Follower<'_> {
    pub async fn follow(&self, engine: impl Fn() -> Arc<Engine>) {
        let mut seen = Seen::default();
        loop {
            let (round, started) = (self.catch_up.begin(), Instant::now());
            let read = async {
                let engine = engine();
                let now = self.read_orders(&engine, &mut seen).await?;
                self.read_entries(&engine, &mut seen, now).await
            };
            // All stays as last read. Pings and scans are what report a failing MongoDB.
            if let Some(Err(error)) = surviving(read).await {
                debug!(%error, "cannot follow the journal");
            }
            let took = started.elapsed();
            drop(round);
            tokio::time::sleep(SHORTEST_REST.max(took * 4).min(READ_EVERY.0)).await;
            self.catch_up.until_wanted((took * 100).clamp(READ_EVERY.0, READ_EVERY.1)).await;
        }
    }

    /// Has both scans show what a new order changes. Returns MongoDB's time.
    async fn read_orders(&self, engine: &Engine, seen: &mut Seen) -> Result<Timestamp> {
        let apply = lock(self.state).apply;
        let (is_first, (recent, began)) =
            (seen.recent_orders.is_none(), recent_orders(engine).await?);
        let is_new =
            |it: &&Order| seen.recent_orders.as_ref().is_none_or(|old| !old.contains(&it.id));
        let groups =
            BTreeSet::from_iter(recent.iter().filter(is_new).filter_map(Order::group).cloned());
        let (orders, now) = engine.orders(&Vec::from_iter(groups.iter().cloned()), apply).await?;
        let (current, resumed) =
            (Vec::from_iter(orders.pauses(now).cloned()), pauses::resumed(&orders, now));
        let earlier = {
            let mut state = lock(self.state);
            (state.skew, state.resumed) = (now.duration_since(Timestamp::now()), resumed.clone());
            state.pauses_read_at = Some(began);
            std::mem::replace(&mut state.pauses, current.clone())
        };
        let changes = pauses::changes(&earlier, &current, resumed.as_ref());
        for change in &changes {
            self.events.announce(change, &engine.settings);
            self.notices.wake();
        }

        seen.recent_orders = Some(recent.into_iter().map(|order| order.id).collect());
        if !is_first && (!groups.is_empty() || !changes.is_empty()) {
            lock(self.state).ordered_at = Some(Instant::now());
            self.scheduler.wake_all();
        }
        Ok(now)
    }

    async fn read_entries(&self, engine: &Engine, seen: &mut Seen, now: Timestamp) -> Result<()> {
        let store = engine.connections.store().await?;
        let last_written = store.last_written().await?;
        let has_changed = std::mem::replace(&mut seen.last_written, last_written) != last_written;

        let is_due = seen.counted.is_none_or(|(counted_at, not_before)| {
            let may_have_missed =
                last_written.is_some_and(|last| elapsed(last, counted_at) < ENTRIES_ARRIVE_WITHIN);
            (has_changed || may_have_missed) && not_before <= Instant::now()
        });
        if !is_due {
            return Ok(());
        }
        let (since, started) = (lock(self.state).activity.uncounted_since(now), Instant::now());
        let read = tokio::try_join!(store.hourly_counts(since), store.latest_deleted(DELETES_READ));
        // A busy journal is slow to count, so that takes a twentieth of the time at most.
        let not_before = Instant::now() + started.elapsed().saturating_sub(SHORTEST_REST) * 20;
        seen.counted = Some((if read.is_ok() { now } else { Timestamp::MIN }, not_before));
        let ((counts, latest), mut state) = (read?, lock(self.state));
        state.activity.update(since, counts, &latest);
        state.note_deleted(&latest);
        Ok(())
    }
}

/// Also returns when the read began.
async fn recent_orders(engine: &Engine) -> Result<(Vec<Order>, Timestamp)> {
    let store = engine.connections.store().await?;
    let now = store.time().await?;
    let since = Some(before(now, ORDERS_ARRIVE_WITHIN));
    let recent = HistoryFilter { since, limit: ORDERS_FOLLOWED, ..HistoryFilter::default() };
    Ok((store.order_history(&recent).await?, now))
}
