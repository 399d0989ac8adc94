//! Whether a replica set could confirm a write, found out without writing.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use mongodb::bson::{self, Document, doc};
use mongodb::options::SelectionCriteria;
use tokio::time::Instant;

use super::{MONGO, Store};
use crate::backend::Result;
use crate::model::text;

const POLL: Duration = Duration::from_millis(100);

impl Store {
    /// Waits for a majority to have the primary's latest write, as a write of ours would. `None`
    /// for a server that is not in a set; otherwise, the members with data that do not answer.
    ///
    /// An idle primary writes a no-op every ten seconds, so a lost majority soon shows.
    pub async fn check_majority(&self) -> Result<Option<Vec<String>>> {
        let action = "write with a majority";
        let first = self.greet_primary(action).await?;
        let Some(latest) = position(&first, "opTime") else { return Ok(None) };
        let silent = self.silent_members(&first).await;
        let (patience, started) = (self.timeout / 2, Instant::now());
        while position(&self.greet_primary(action).await?, "majorityOpTime") < Some(latest) {
            if started.elapsed() > patience {
                let silent = silent.iter().map(|member| format!("; {member} does not answer"));
                let cause = format!(
                    "a majority of the replica set has not confirmed the latest write in {}{}",
                    text::span(patience),
                    silent.collect::<String>()
                );
                return Err(MONGO.error(action, cause));
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(Some(silent))
    }

    /// A direct connection knows of no other member, and so finds none.
    async fn silent_members(&self, greeting: &Document) -> Vec<String> {
        let lists = ["hosts", "passives"].map(|list| greeting.get_array(list).ok());
        let members = lists.into_iter().flatten().flatten().filter_map(|member| member.as_str());
        let pings = members.filter(|_| !self.is_direct).map(|member| async move {
            let (database, address) = (self.database.clone(), member.to_owned());
            let only = SelectionCriteria::Predicate(Arc::new(move |server| {
                server.address().to_string() == address
            }));
            let ping = async move {
                database.run_command(doc! { "ping": 1 }).selection_criteria(only).await
            };
            self.call("ping", ping).await.is_err().then(|| member.to_owned())
        });
        join_all(pings).await.into_iter().flatten().collect()
    }
}

/// A place in the set's log of writes.
fn position(greeting: &Document, which: &str) -> Option<bson::Timestamp> {
    greeting.get_document("lastWrite").ok()?.get_document(which).ok()?.get_timestamp("ts").ok()
}
