//! A saved plan on disk: versioned JSON that names the site that it is for.

use std::fmt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Failure;
use crate::config::read_text_within;
use crate::model::text::shortened;
use crate::plan::Reviewed;
use crate::scan::{self, Engine};

const VERSION: u32 = 1;
/// Room for some 40,000 runs, where a scan takes on 200 by default.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlanFile {
    version: u32,
    made_at: Timestamp,
    site: Origin,
    pub backdate: bool,
    /// Whether `volumes.erase_retained` was on, so that the plan showed which disks are erased.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    erases_retained: bool,
    pub groups: Reviewed,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Origin {
    database: String,
    peer: Option<String>,
}

impl Origin {
    async fn of(engine: &Engine) -> Result<Self, Failure> {
        let (store, settings) = (engine.connections.store().await?, &engine.settings);
        let peer = scan::site(&store, settings, std::iter::empty()).await?.local_peer;
        Ok(Self {
            database: settings.mongo.database.clone(),
            peer: peer.map(|peer| peer.to_string()),
        })
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "database {} of peer {}",
            self.database,
            self.peer.as_deref().unwrap_or("unknown")
        )
    }
}

impl PlanFile {
    /// Fails if `path` is a file that contains anything but a plan.
    pub fn may_replace(path: &Path) -> Result<(), Failure> {
        let is_a_plan =
            || read_text_within(path, MAX_BYTES).is_ok_and(|text| Self::parse(&text).is_ok());
        match path.metadata() {
            Ok(found) if found.is_file() && found.len() > 0 && !is_a_plan() => {
                Err(Failure::Usage(vec![format!(
                    "{} exists and is not a saved plan, so it is not overwritten",
                    path.display()
                )]))
            }
            Ok(_) | Err(_) => Ok(()),
        }
    }

    pub async fn save(
        path: &Path,
        engine: &Engine,
        groups: Reviewed,
        backdate: bool,
    ) -> Result<(), Failure> {
        let file = Self {
            version: VERSION,
            made_at: Timestamp::now(),
            site: Origin::of(engine).await?,
            backdate,
            erases_retained: engine.settings.policy.erases_retained,
            groups,
        };
        Self::may_replace(path)?;
        let json = serde_json::to_string_pretty(&file).map_err(std::io::Error::from);
        let write = |json: String| match (json.len() as u64) < MAX_BYTES {
            true => std::fs::write(path, json + "\n"),
            false => Err(std::io::Error::other(
                "it would pass the limit of 64 MiB; lower limits.teardowns_per_scan",
            )),
        };
        json.and_then(write).map_err(|error| {
            Failure::Site(vec![format!("cannot save the plan as {}: {error}", path.display())])
        })
    }

    pub async fn load(path: &Path, engine: &Engine) -> Result<Self, Failure> {
        let refuse =
            |problem: String| Failure::Usage(vec![format!("{}: {problem}", path.display())]);
        let text = read_text_within(path, MAX_BYTES).map_err(|it| Failure::Usage(vec![it]))?;
        let (file, here) = (Self::parse(&text).map_err(refuse)?, Origin::of(engine).await?);
        match file.site == here {
            true if engine.settings.policy.erases_retained && !file.erases_retained => Err(refuse(
                "was saved before volumes.erase_retained was switched on; save the plan again"
                    .to_owned(),
            )),
            true => Ok(file),
            false => {
                Err(refuse(format!("is a plan for another site, {}; this is {here}", file.site)))
            }
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let damaged = |error: serde_json::Error| {
            format!(
                "is not a plan that `scan --save` wrote: {}",
                shortened(&error.to_string(), 300)
            )
        };
        let Versioned { version } = serde_json::from_str(text).map_err(damaged)?;
        match version {
            VERSION => serde_json::from_str(text).map_err(damaged),
            _ => Err(format!(
                "is a plan of version {version}, and this program reads version {VERSION}"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{fuzzing, mutants};

    const PLAN: &str = r#"{"version":1,"made_at":"2027-01-05T10:00:00Z","backdate":false,
        "site":{"database":"oc","peer":null},"groups":{"0a1b2c3d-0000-4000-8000-000000000001":{
        "workflow":"tides","creator":null,"bytes":7,"records":null,"expire":[],
        "delete":[{"kind":"bucket","name":"b","location":"main","uid":"1"}]}}}"#;

    proptest! {
        #![proptest_config(fuzzing())]

        #[test]
        fn fuzz_a_plan_that_is_read_means_the_same_once_saved_again(text in mutants(&[PLAN])) {
            prop_assert!(PlanFile::parse(PLAN).is_ok());
            if let Ok(plan) = PlanFile::parse(&text) {
                let again = PlanFile::parse(&serde_json::to_string(&plan).unwrap()).unwrap();
                prop_assert_eq!((again.version, again.groups), (VERSION, plan.groups));
            }
        }
    }
}
