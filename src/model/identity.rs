//! Which database and which cluster belong together. Records say what may be deleted only in the
//! cluster that they are about.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub database: String,
    /// The UID of the namespace `kube-system`. `None` when Kubernetes is switched off.
    pub cluster: Option<String>,
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cluster {
            Some(cluster) => write!(f, "database {} with cluster {cluster}", self.database),
            None => write!(f, "database {} with no cluster", self.database),
        }
    }
}

/// Why the database is probably another site's, if it has no record of any of many runs.
pub fn is_wrong_database(with_resources: usize, of_those_with_records: usize) -> Option<String> {
    (with_resources >= 10 && of_those_with_records == 0).then(|| {
        format!("{with_resources} runs have resources and none has a record, so this looks like the wrong database")
    })
}
