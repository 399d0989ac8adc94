//! Why a call failed, in words that an operator can act on.

use mongodb::bson::Document;
use mongodb::error::{Error, ErrorKind, InsertManyError, WriteFailure};

/// Advice for the failures that the driver distinguishes only by their text.
const ADVICE: [(&str, &str); 3] = [
    (
        "Authentication failed",
        "check the user and password in mongo.url, and that its authSource is the user's database",
    ),
    // Certificates that Go takes and our driver does not.
    (
        "CaUsedAsEndEntity",
        "the server's certificate is marked as a CA; make it again with \
         `-addext basicConstraints=critical,CA:FALSE`",
    ),
    (
        "UnsupportedCertVersion",
        "a certificate is of version 1; sign it again with any extension, such as extendedKeyUsage",
    ),
];

pub(super) fn cause(error: &Error) -> String {
    let cause = match &*error.kind {
        // The driver buries each host's error in a dump of the topology.
        ErrorKind::ServerSelection { message, .. } => match message.split_once("Error: Kind: ") {
            Some((_, rest)) => {
                let first = rest.split(", labels:").next().unwrap_or(rest);
                let others_answer = message.contains("Type: RsSecondary");
                if others_answer { format!("{NO_PRIMARY}; {first}") } else { first.to_owned() }
            }
            None => NO_PRIMARY.to_owned(),
        },
        ErrorKind::Command(command) => format!("{} ({})", command.message, command.code_name),
        ErrorKind::Write(WriteFailure::WriteConcernError(error))
        | ErrorKind::InsertMany(InsertManyError { write_concern_error: Some(error), .. }) => {
            unconfirmed(&error.message)
        }
        other => other.to_string(),
    };
    match ADVICE.iter().find(|(sign, _)| cause.contains(sign)) {
        Some((_, advice)) => format!("{}: {advice}", cause.trim_end_matches('.')),
        None => cause,
    }
}

const NO_PRIMARY: &str = "no primary answers";

pub(super) fn unconfirmed(message: &str) -> String {
    format!("a majority of the replica set did not confirm the write ({message})")
}

pub(super) fn not_primary(greeting: &Document) -> String {
    let primary = greeting.get_str("primary").unwrap_or("none at present");
    format!(
        "it is not the primary (which is {primary}), so its records may be old; \
         list the set's members in mongo.url, without directConnection"
    )
}
