//! One error for all backends: which one, what was tried, and why it failed.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer, ser::SerializeStruct};

use crate::model::{ServerName, text};
use crate::plan::{Attempt, Reason};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Backend {
    MongoDb,
    Kubernetes,
    Minio(ServerName),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A setting, or a file that one names, is wrong.
    Setting,
    /// The server asked to be tried again after this long.
    Throttled(Duration),
    /// The reply passed the size that was allowed for it.
    TooLarge,
    /// The login may not make this call, or the server does not offer it.
    Denied,
    /// The server answered that it would not do this, for another cause.
    Refused,
    /// The clearance ran out before the write was sent.
    Lapsed,
    /// The journal is bound to another database, cluster or MinIO server.
    Unbound,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub backend: Backend,
    pub fault: Fault,
    message: String,
}

impl Backend {
    pub fn error(&self, action: impl fmt::Display, cause: impl fmt::Display) -> Error {
        let message =
            format!("{self}: cannot {action}: {}", text::shortened(&cause.to_string(), 600));
        Error { backend: self.clone(), fault: Fault::Other, message }
    }

    pub(super) fn bad_setting(&self, key: &str, problem: impl fmt::Display) -> Error {
        Error { backend: self.clone(), fault: Fault::Setting, message: format!("{key}: {problem}") }
    }

    pub fn unbound(&self, message: String) -> Error {
        Error { backend: self.clone(), fault: Fault::Unbound, message }
    }

    /// Fails unless the clearance was found to cover the write.
    pub(super) fn require(&self, covered: bool, action: impl fmt::Display) -> Result<()> {
        match covered {
            true => Ok(()),
            false => Err(self.error(action, "its clearance ran out").with(Fault::Lapsed)),
        }
    }

    pub fn label(&self) -> &'static str {
        self.into()
    }
}

impl From<Error> for Attempt {
    fn from(error: Error) -> Self {
        match error.fault {
            Fault::Denied | Fault::Refused | Fault::Throttled(_) | Fault::Lapsed => {
                Self::Refused(Reason::Failed(error.to_string()))
            }
            Fault::Setting | Fault::TooLarge | Fault::Unbound | Fault::Other => Self::failed(error),
        }
    }
}

impl Error {
    pub(super) fn with(self, fault: Fault) -> Self {
        Self { fault, ..self }
    }
}

/// An error and its sources on one line. SDKs keep the useful part at the bottom of the chain.
pub(super) fn chain(error: &(dyn std::error::Error + 'static)) -> String {
    let mut line = error.to_string();
    for source in std::iter::successors(error.source(), |error| error.source()) {
        let cause = source.to_string();
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MongoDb => f.write_str("MongoDB"),
            Self::Kubernetes => f.write_str("Kubernetes"),
            Self::Minio(name) => write!(f, "MinIO {name}"),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let mut error = serializer.serialize_struct("Error", 2)?;
        error.serialize_field("backend", self.backend.label())?;
        error.serialize_field("message", &self.message)?;
        error.end()
    }
}
