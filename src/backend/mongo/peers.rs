//! The names of OpenCloud's peers. A run's creator can be a peer's `_id`, which no person knows.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mongodb::bson::{RawDocument, doc};

use super::{Store, decode, projecting};
use crate::backend::Result;
use crate::model::{Labels, PeerName};

const MOST_PEERS: i64 = 10_000;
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
        options.limit = Some(MOST_PEERS);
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
            let name = |peers: &Peers| peers.get(labels.creator.as_ref()?)?.clone();
            labels.creator_name = match &peers {
                Ok(peers) => name(peers).map_or(PeerName::None, PeerName::Known),
                Err(_) => PeerName::Unreadable,
            };
        }
    }
}
