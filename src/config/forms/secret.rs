//! A credential. One that lives in a file is read on every use, so rotation needs no restart.

use std::path::PathBuf;

use secrecy::SecretString;

use super::value;
use crate::config::{datacenter, read_text};

#[derive(Debug)]
pub enum Secret {
    Inline(SecretString),
    File(PathBuf),
    /// The MongoDB URL in oc-datacenter's settings file.
    DatacenterMongoUrl(PathBuf),
}

impl Secret {
    pub fn read(&self) -> Result<SecretString, String> {
        match self {
            Self::Inline(value) => Ok(value.clone()),
            Self::File(path) => value::word(read_text(path)?.trim())
                .map(Into::into)
                .map_err(|problem| format!("{} {problem}", path.display())),
            Self::DatacenterMongoUrl(path) => datacenter::read(path)?
                .mongo_url
                .ok_or_else(|| format!("{} has no MongoUrl", path.display())),
        }
    }
}
