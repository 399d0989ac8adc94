//! A saved plan on disk: versioned JSON that names the site that it is for.

use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Failure;
use crate::plan::Reviewed;
use crate::scan::{self, Engine};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlanFile {
    version: u32,
    made_at: Timestamp,
    site: Origin,
    pub backdate: bool,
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
    /// Fails if `path` is a file that holds anything but a plan.
    pub fn may_replace(path: &Path) -> Result<(), Failure> {
        let is_a_plan = || {
            File::open(path)
                .is_ok_and(|file| serde_json::from_reader::<_, Self>(BufReader::new(file)).is_ok())
        };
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
            groups,
        };
        Self::may_replace(path)?;
        let json = serde_json::to_string_pretty(&file).map_err(std::io::Error::from);
        json.and_then(|json| std::fs::write(path, json + "\n")).map_err(|error| {
            Failure::Site(vec![format!("cannot save the plan as {}: {error}", path.display())])
        })
    }

    pub async fn load(path: &Path, engine: &Engine) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let refuse =
            |problem: String| Failure::Usage(vec![format!("{}: {problem}", path.display())]);
        let damaged = |error: serde_json::Error| {
            refuse(format!("is not a plan that `scan --save` wrote: {error}"))
        };
        let text = std::fs::read_to_string(path).map_err(|error| refuse(error.to_string()))?;
        let text = text.trim_start_matches('\u{feff}');
        let Versioned { version } = serde_json::from_str(text).map_err(damaged)?;
        if version != VERSION {
            return Err(refuse(format!(
                "is a plan of version {version}, and this program reads version {VERSION}"
            )));
        }
        let (file, here): (Self, _) =
            (serde_json::from_str(text).map_err(damaged)?, Origin::of(engine).await?);
        match file.site == here {
            true => Ok(file),
            false => {
                Err(refuse(format!("is a plan for another site, {}; this is {here}", file.site)))
            }
        }
    }
}
