//! The MongoDB URL is shared with Go programs, so it is parsed by the Go driver's rules and then
//! converted for the Rust driver.
//!
//! No error quotes the URL: a mistake in one is usually in its password.

use std::collections::BTreeMap;

use mongodb::options::ConnectionString;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const MALFORMED: &str = "is not a URL of the form mongodb://USER:PASSWORD@HOST:PORT/; \
    percent-encode any of / @ % in the password";

/// What is escaped already stays as it is.
const UNESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'%');

pub(super) struct Url {
    pub parsed: ConnectionString,
    /// The names of options that no driver knows. Go passes over them, and so do we.
    pub unknown: Vec<String>,
}

/// What becomes of an option.
enum Treatment {
    /// Passed on under this name.
    Kept(&'static str),
    /// Timeouts, routing, consistency and tuning, which the watchdog decides for itself.
    Overruled,
    /// With what to do instead.
    Refused(&'static str),
    Unknown,
}

pub(super) fn parse(url: &str) -> Result<Url, String> {
    let (scheme, rest) = url.split_once("://").ok_or(MALFORMED)?;
    let (login, rest) = match rest.split_once('@') {
        Some((login, rest)) if !login.contains('/') => (escaped_login(login), rest),
        Some(_) | None => (String::new(), rest),
    };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    // An `@` here ends a password that has spilled into the hosts, which are shown in errors.
    if place.contains('@') {
        return Err(MALFORMED.to_owned());
    }
    let (hosts, database) = place.split_once('/').unwrap_or((place, ""));
    let hosts: Vec<_> = hosts.split(',').filter(|host| !host.is_empty()).collect();
    let base = format!("{scheme}://{login}{}/{database}", hosts.join(","));
    ConnectionString::parse(&base).map_err(|_| MALFORMED)?;

    let (options, unknown) = options(query)?;
    let options: Vec<_> = (options.iter())
        .map(|(name, value)| format!("{name}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)))
        .collect();
    // The driver's messages about options name them, and quote no value.
    let parsed = ConnectionString::parse(format!("{base}?{}", options.join("&")))
        .map_err(|error| format!("has a wrong option: {}", error.kind))?;
    Ok(Url { parsed, unknown })
}

fn escaped_login(login: &str) -> String {
    let parts = login.splitn(2, ':').map(|part| utf8_percent_encode(part, UNESCAPED).to_string());
    format!("{}@", parts.collect::<Vec<_>>().join(":"))
}

/// The options to pass on, and the names of the unknown ones. The last of a name wins.
fn options(query: &str) -> Result<(BTreeMap<&'static str, String>, Vec<String>), String> {
    let (mut kept, mut unknown) = (BTreeMap::new(), Vec::new());
    let pairs = query.split(['&', ';']).filter(|pair| !pair.is_empty());
    let pairs: Vec<_> =
        pairs.map(|pair| pair.split_once('=')).collect::<Option<_>>().ok_or(MALFORMED)?;
    let is_spilled_password = |(name, value): &(&str, &str)| {
        name.contains('@') || (value.contains('@') && matches!(treatment(name), Treatment::Unknown))
    };
    if pairs.iter().any(is_spilled_password) {
        return Err(MALFORMED.to_owned());
    }
    for (name, value) in pairs {
        let value = percent_decode_str(&value.replace('+', " ")).decode_utf8_lossy().into_owned();
        match treatment(name) {
            Treatment::Kept(name) => keep(&mut kept, name, value)?,
            Treatment::Overruled => {}
            Treatment::Refused(remedy) => return Err(format!("{name} is not supported; {remedy}")),
            Treatment::Unknown => unknown.push(name.to_owned()),
        }
    }
    if kept.get("tls").is_some_and(|tls| tls == "false") {
        kept.retain(|name, _| *name == "tls" || !name.starts_with("tls"));
    }
    Ok((kept, unknown))
}

fn keep(
    kept: &mut BTreeMap<&'static str, String>,
    name: &'static str,
    value: String,
) -> Result<(), String> {
    match (name, value.to_lowercase().as_str()) {
        ("connect", mode) => kept.insert("directConnection", (mode == "direct").to_string()),
        ("directConnection", direct) => kept.insert(name, direct.to_owned()),
        ("authMechanism", mechanism @ ("gssapi" | "mongodb-aws" | "mongodb-cr")) => {
            let (mechanism, remedy) = (mechanism.to_uppercase(), "use a password or MONGODB-X509");
            return Err(format!("authMechanism {mechanism} is not supported; {remedy}"));
        }
        ("authMechanism", mechanism) => kept.insert(name, mechanism.to_uppercase()),
        // To Go these ask for the default.
        ("maxPoolSize" | "maxConnecting", "0")
        | ("tlsInsecure" | "tlsAllowInvalidCertificates", "false") => kept.remove(name),
        // Naming a file switches TLS on, even after `tls=false`.
        ("tlsCAFile" | "tlsCertificateKeyFile", _) => {
            kept.insert("tls", "true".to_owned());
            kept.insert(name, value)
        }
        _ => kept.insert(name, value),
    };
    Ok(())
}

fn treatment(name: &str) -> Treatment {
    use Treatment::{Kept, Overruled, Refused, Unknown};
    match name.to_lowercase().as_str() {
        "authmechanism" => Kept("authMechanism"),
        "authmechanismproperties" => Kept("authMechanismProperties"),
        "authsource" => Kept("authSource"),
        "connect" => Kept("connect"),
        "connecttimeoutms" => Kept("connectTimeoutMS"),
        "directconnection" => Kept("directConnection"),
        "heartbeatfrequencyms" | "heartbeatintervalms" => Kept("heartbeatFrequencyMS"),
        "loadbalanced" => Kept("loadBalanced"),
        "maxconnecting" => Kept("maxConnecting"),
        "maxidletimems" | "maxconnidletimems" => Kept("maxIdleTimeMS"),
        "maxpoolsize" => Kept("maxPoolSize"),
        "replicaset" => Kept("replicaSet"),
        "retryreads" => Kept("retryReads"),
        "servermonitoringmode" => Kept("serverMonitoringMode"),
        "srvmaxhosts" => Kept("srvMaxHosts"),
        "srvservicename" => Kept("srvServiceName"),
        "tls" | "ssl" => Kept("tls"),
        "tlsallowinvalidcertificates" => Kept("tlsAllowInvalidCertificates"),
        "tlscafile" | "sslcertificateauthorityfile" => Kept("tlsCAFile"),
        "tlscertificatekeyfile" | "sslclientcertificatekeyfile" => Kept("tlsCertificateKeyFile"),
        "tlsinsecure" | "sslinsecure" => Kept("tlsInsecure"),
        "tlscertificatefile" | "tlsprivatekeyfile" => Refused(
            "put the certificate and its key in one file, and give it as tlsCertificateKeyFile",
        ),
        "tlscertificatekeyfilepassword" | "sslclientcertificatekeypassword" => Refused(
            "decrypt the key with `openssl pkey`, and give that file as tlsCertificateKeyFile",
        ),
        "adaptiveretries"
        | "appname"
        | "compressors"
        | "enableoverloadretargeting"
        | "journal"
        | "localthresholdms"
        | "maxadaptiveretries"
        | "maxstaleness"
        | "maxstalenessseconds"
        | "minpoolsize"
        | "readconcernlevel"
        | "readpreference"
        | "readpreferencetags"
        | "retrywrites"
        | "serverselectiontimeoutms"
        | "sockettimeoutms"
        | "timeoutms"
        | "tlsdisableocspendpointcheck"
        | "uuidrepresentation"
        | "w"
        | "waitqueuetimeoutms"
        | "wtimeout"
        | "wtimeoutms"
        | "zlibcompressionlevel"
        | "zstdcompressionlevel" => Overruled,
        _ => Unknown,
    }
}

#[cfg(test)]
mod tests {
    use mongodb::options::{AuthMechanism, Tls};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{fuzzing, mutants, seeded};

    fn parsed(url: &str) -> ConnectionString {
        parse(url).unwrap().parsed
    }

    fn refusal(url: &str) -> String {
        parse(url).err().unwrap_or_else(|| panic!("{url} is accepted"))
    }

    #[test]
    fn go_options_are_dropped_or_translated() {
        let url = parsed(
            "mongodb://ops:x@db:27017,?socketTimeoutMS=5&timeoutMS=9;connect=direct&compressors=zstd\
             &replicaSet=old&replicaSet=rs+0&maxPoolSize=0&authMechanism=scram-sha-256&&\
             uuidRepresentation=standard&sslCertificateAuthorityFile=/run/a@b/ca.pem",
        );
        assert_eq!(url.direct_connection, Some(true));
        assert_eq!(url.replica_set.as_deref(), Some("rs 0"));
        assert_eq!(url.max_pool_size, None);
        assert_eq!(url.credential.unwrap().mechanism, Some(AuthMechanism::ScramSha256));
        let Some(Tls::Enabled(tls)) = url.tls else { panic!("no TLS") };
        assert_eq!(tls.ca_file_path, Some("/run/a@b/ca.pem".into()));
    }

    #[test]
    fn the_last_word_on_tls_wins() {
        let is_on =
            |query| matches!(parsed(&format!("mongodb://db/?{query}")).tls, Some(Tls::Enabled(_)));
        assert!(is_on("ssl=false&tlsCAFile=ca.pem"));
        assert!(!is_on("tlsCAFile=ca.pem&sslInsecure=true&ssl=false"));
        assert!(!is_on("tlsInsecure=false"));
    }

    #[test]
    fn a_url_cannot_make_reads_stale() {
        let url = parsed(
            "mongodb://db/?readPreference=secondary&maxStalenessSeconds=90&readConcernLevel=majority",
        );
        assert_eq!((url.read_preference, url.read_concern), (None, None));
    }

    #[test]
    fn unknown_options_are_passed_over_and_remembered() {
        assert_eq!(parse("mongodb://db/?tsl=true&w=1").unwrap().unknown, ["tsl"]);
    }

    #[test]
    fn what_cannot_be_honoured_is_named_with_what_to_use() {
        for (option, advice) in [
            ("tlsCertificateFile=a", "as tlsCertificateKeyFile"),
            ("tlsPrivateKeyFile=a", "as tlsCertificateKeyFile"),
            ("sslClientCertificateKeyPassword=plum", "openssl pkey"),
            ("authMechanism=GSSAPI", "MONGODB-X509"),
            ("maxPoolSize=plum", "integer"),
        ] {
            let refusal = refusal(&format!("mongodb://db/?{option}"));
            let name = option.split('=').next().unwrap().to_lowercase();
            assert!(
                refusal.to_lowercase().contains(&name) && refusal.contains(advice),
                "{refusal}"
            );
            assert!(!refusal.contains("plum"), "{refusal}");
        }
    }

    #[test]
    fn a_password_that_spills_into_the_hosts_is_refused() {
        for login in ["u:pa/ss", "u:12/ss", "u:p@ss", "u:p@s/s", "u:p@s?s", "u:12/?s=s", "u:100%"] {
            assert_eq!(refusal(&format!("mongodb://{login}@db")), MALFORMED);
        }
        assert_eq!(refusal("db:27017"), MALFORMED);
    }

    proptest! {
        #![proptest_config(seeded(512))]

        #[test]
        fn a_password_that_go_takes_unescaped_arrives_whole(password in "[ -~é&&[^/@%:]]{1,12}") {
            let url = parsed(&format!("mongodb://ops:{password}@db/?appName=oc"));
            prop_assert_eq!(url.credential.unwrap().password, Some(password));
        }

        #[test]
        fn no_part_of_a_password_is_ever_shown(password in "(plum|7|[/@%:?&=,;#]){1,8}") {
            let shown = match parse(&format!("mongodb://ops:{password}@db/?w=1")) {
                Ok(url) => format!("{:?} {:?}", url.parsed.host_info, url.unknown),
                Err(refusal) => refusal,
            };
            prop_assert!(!shown.contains("plum") && !shown.contains('7'), "{}", shown);
        }
    }

    const SAMPLES: [&str; 4] = [
        "mongodb://ops:plum@db:27017,[::1]:27018/oc?replicaSet=rs0&authSource=admin&w=1",
        "mongodb+srv://ops:plum@db.example.org/?tls=true&tlsCAFile=/ca.pem;connect=direct",
        "mongodb://%2Frun%2Fmongo.sock/?readPreference=secondary&maxPoolSize=5&heartbeatFrequencyMS=900",
        "mongodb://ops@db/?authMechanism=MONGODB-X509&authMechanismProperties=SERVICE_NAME:a,B:c&ssl=true",
    ];

    proptest! {
        #![proptest_config(fuzzing())]

        #[test]
        fn fuzz_no_url_chooses_the_server_to_read_or_the_write_concern(url in mutants(&SAMPLES)) {
            if let Ok(Url { parsed, .. }) = parse(&url) {
                prop_assert_eq!((parsed.read_preference, parsed.write_concern), (None, None));
            }
        }
    }
}
