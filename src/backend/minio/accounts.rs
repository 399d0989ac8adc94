//! Service accounts. Reading an account's policy costs an Argon2 derivation, so each account's run
//! is cached. The cache only finds candidates: the policy is read again before a revocation.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use http::Method;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::{Server, policy};
use crate::backend::call::patiently;
use crate::backend::{Fault, Result};
use crate::model::{Attribution, Detail, Inventory, Kind, Resource, ResourceId};
use crate::plan::{Attempt, Clearance, Teardown};

/// A list does not show that a policy was edited, so each is read again this often.
const REMEMBERED_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug, Default)]
pub struct KnownAccounts {
    owners: DashMap<String, (Attribution, Instant)>,
    /// Held while one policy is learned, so that two scans at once do not both read it.
    learning: Mutex<()>,
}

#[derive(Deserialize)]
struct AccountList {
    #[serde(deserialize_with = "Option::deserialize")]
    accounts: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    access_key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AccountInfo {
    implied_policy: bool,
    #[serde(default)]
    policy: String,
}

impl Server {
    /// `progress` receives how many unknown policies have been read, and how many there are.
    pub async fn accounts(&self, progress: impl Fn(usize, usize)) -> Result<Inventory> {
        let mut keys = BTreeSet::new();
        for parent in &self.account_parents {
            let action = "list service accounts";
            let reply = patiently(|| {
                self.admin(action, Method::GET, "list-service-accounts", Some(("user", parent)))
            })
            .await?;
            let reply = reply.ok_or_else(|| {
                self.backend.error(action, "one of account_parents does not exist")
            })?;
            let list: AccountList = self.open(action, reply).await?;
            keys.extend(list.accounts.into_iter().flatten().map(|account| account.access_key));
        }

        let owners = &self.known.owners;
        owners.retain(|key, (_, read_at)| keys.contains(key) && read_at.elapsed() < REMEMBERED_FOR);
        let unknown: Vec<_> = keys.iter().filter(|key| !owners.contains_key(*key)).collect();
        for (done, key) in unknown.iter().enumerate() {
            progress(done, unknown.len());
            let _turn = self.known.learning.lock().await;
            if !owners.contains_key(*key) {
                self.owner_now(key).await?;
            }
        }

        let mut inventory = Inventory::default();
        for name in keys {
            if let Some(attribution) = owners.get(&name).map(|known| known.0.clone()) {
                let id = ResourceId {
                    kind: Kind::Account,
                    name,
                    location: Some(self.name.to_string()),
                    uid: None,
                };
                inventory.add(attribution, Resource::new(id, Detail::None));
            }
        }
        Ok(inventory)
    }

    /// The run that the account's current policy points to, or `None` if the account no longer
    /// exists.
    pub async fn owner_now(&self, access_key: &str) -> Result<Option<Attribution>> {
        let action = format!("read service account {access_key}");
        let Some(reply) = self.info(&action, access_key).await? else { return Ok(None) };
        let attribution = match self.open(&action, reply).await? {
            // Then the policy shown is its parent's, and says nothing of the account.
            AccountInfo { implied_policy: true, .. } => Attribution::Mentions(Vec::new()),
            AccountInfo { policy, .. } => policy::attribute(&policy, &self.bucket_pattern),
        };
        self.known.owners.insert(access_key.to_owned(), (attribution.clone(), Instant::now()));
        Ok(Some(attribution))
    }

    pub async fn revoke(
        &self,
        account: &Resource,
        clearance: &Clearance<Teardown>,
    ) -> Result<Attempt> {
        let key = &account.id.name;
        let action = format!("revoke service account {key}");
        self.backend.require(clearance.covers(account, Instant::now()), &action)?;
        self.admin(&action, Method::DELETE, "delete-service-account", Some(("accessKey", key)))
            .await?;
        // A denied delete is answered exactly as one of an account that is already gone.
        match self.info(&action, key).await? {
            None => Ok(Attempt::Done),
            Some(_) => Err(self
                .backend
                .error(action, "it still exists; the user needs admin:RemoveServiceAccount")
                .with(Fault::Denied)),
        }
    }

    async fn info(&self, action: &str, access_key: &str) -> Result<Option<Vec<u8>>> {
        patiently(|| {
            self.admin(action, Method::GET, "info-service-account", Some(("accessKey", access_key)))
        })
        .await
    }

    /// Whether the account exists, under any parent and whoever it belongs to.
    pub async fn has_account(&self, access_key: &str) -> Result<bool> {
        Ok(self.info(&format!("read service account {access_key}"), access_key).await?.is_some())
    }

    pub fn sweeps_accounts(&self) -> bool {
        !self.account_parents.is_empty()
    }

    /// Those of `actions` that this user's own policy does not allow on `bucket` and its objects.
    pub async fn denied(
        &self,
        actions: &[&'static str],
        bucket: &str,
    ) -> Result<Vec<&'static str>> {
        let action = "read this user's policy";
        let reply = patiently(|| self.admin(action, Method::GET, "accountinfo", None)).await?;
        let account: Value = serde_json::from_slice(&reply.unwrap_or_default())
            .map_err(|error| self.backend.error(action, error))?;
        Ok(actions
            .iter()
            .copied()
            .filter(|action| !policy::allows(&account["Policy"], action, bucket))
            .collect())
    }
}
