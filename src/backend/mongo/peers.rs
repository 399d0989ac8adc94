//! The names of OpenCloud's peers. A run's creator can be a peer's `_id`, which no person knows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mongodb::bson::{RawDocument, doc};
use uuid::Uuid;

use super::{Store, decode, projecting};
use crate::backend::Result;
use crate::model::{Labels, PeerName};

const MOST_PEERS: usize = 10_000;
const CACHED_FOR: Duration = Duration::from_mins(1);

/// By their ids, each with its name if it has one.
pub type Peers = BTreeMap<String, Option<Arc<str>>>;
/// When the peers were last read. A failure is not cached.
pub(super) type Cache = tokio::sync::Mutex<Option<(Instant, Arc<Peers>)>>;

impl Store {
    pub async fn peers(&self) -> Result<Arc<Peers>> {
        const NAMES: [&str; 2] = ["name", "abstractobject.name"];
        let mut cache = self.peers.lock().await;
        if let Some((_, peers)) = cache.as_ref().filter(|(at, _)| at.elapsed() < CACHED_FOR) {
            return Ok(Arc::clone(peers));
        }
        let mut options = projecting(NAMES);
        options.limit = Some(MOST_PEERS as i64);
        let visit = |peers: &mut Peers, peer: &RawDocument| {
            let peer = &peer.into();
            let name = NAMES.iter().find_map(|path| decode::label(peer, path)).map(Arc::from);
            peers.extend(decode::id(peer).map(|id| (id.to_string(), name)));
        };
        let peers =
            Arc::new(self.fold(&self.schema.peers, doc! {}, options, Peers::new(), visit).await?);
        *cache = Some((Instant::now(), Arc::clone(&peers)));
        Ok(peers)
    }

    /// The right to read the peers is optional, so a failure only leaves the names unknown.
    pub(super) async fn add_peer_names<'a>(&self, labels: impl Iterator<Item = &'a mut Labels>) {
        let with_creator = Vec::from_iter(labels.filter(|it| it.creator.is_some()));
        if with_creator.is_empty() {
            return;
        }
        let peers = self.peers().await;
        for labels in with_creator {
            let creator = labels.creator.as_deref().unwrap_or_default();
            labels.creator_name =
                peers.as_ref().map_or(PeerName::Unreadable, |peers| name_of(creator, peers));
        }
    }
}

fn name_of(creator: &str, peers: &Peers) -> PeerName {
    // MongoDB reads a missing collection as empty, as in the middle of a restore.
    let is_incomplete = peers.is_empty() || peers.len() >= MOST_PEERS;
    match peers.get(creator) {
        Some(Some(name)) => PeerName::Known(Arc::clone(name)),
        Some(None) => PeerName::Unreadable,
        None if is_incomplete && Uuid::try_parse(creator).is_ok() => PeerName::Unreadable,
        None => PeerName::None,
    }
}
