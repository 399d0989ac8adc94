//! The MongoDB URL is often shared with Go programs, whose driver takes options that ours refuses.

use mongodb::options::ConnectionString;

/// Timeouts, routing and compression, which the watchdog decides for itself, and Go-only tuning.
const IGNORED: [&str; 17] = [
    "compressors",
    "heartbeatintervalms",
    "journal",
    "maxconnidletimems",
    "maxstaleness",
    "maxstalenessseconds",
    "readpreference",
    "readpreferencetags",
    "sockettimeoutms",
    "timeoutms",
    "tlsdisableocspendpointcheck",
    "w",
    "waitqueuetimeoutms",
    "wtimeout",
    "wtimeoutms",
    "zlibcompressionlevel",
    "zstdcompressionlevel",
];

/// The error never quotes the URL: a mistake in one usually lies in its password.
pub(super) fn parse(url: &str) -> Result<ConnectionString, &'static str> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let malformed = "is not a URL of the form mongodb://USER:PASSWORD@HOST:PORT/; \
        percent-encode any of : / ? # [ ] @ % in the password";
    let bare = ConnectionString::parse(base).map_err(|_| malformed)?;
    let options: Vec<_> = query.split(['&', ';']).filter_map(translate).collect();
    if options.is_empty() {
        return Ok(bare);
    }
    let slash = if base.matches('/').count() < 3 { "/" } else { "" };
    ConnectionString::parse(format!("{base}{slash}?{}", options.join("&")))
        .map_err(|_| "has an option after the `?` that is unknown or has a wrong value")
}

fn translate(option: &str) -> Option<String> {
    let (name, value) = option.split_once('=').unwrap_or((option, ""));
    let name = match name.to_lowercase().as_str() {
        "" => return None,
        ignored if IGNORED.contains(&ignored) => return None,
        "connect" => {
            return Some(format!("directConnection={}", value.eq_ignore_ascii_case("direct")));
        }
        "sslinsecure" => "tlsInsecure",
        "sslcertificateauthorityfile" => "tlsCAFile",
        "sslclientcertificatekeyfile" => "tlsCertificateKeyFile",
        _ => name,
    };
    Some(format!("{name}={value}"))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn go_options_are_dropped_or_translated() {
        let url = "mongodb://db:27017?socketTimeoutMS=5&timeoutMS=9&connect=direct&compressors=zstd&replicaSet=rs0";
        let parsed = parse(url).unwrap();
        assert_eq!(parsed.direct_connection, Some(true));
        assert_eq!(parsed.replica_set.as_deref(), Some("rs0"));
    }

    #[test]
    fn a_url_cannot_send_reads_to_a_secondary() {
        let parsed =
            parse("mongodb://db/?readPreference=secondary&maxStalenessSeconds=90").unwrap();
        assert_eq!(parsed.read_preference, None);
    }

    #[test]
    fn unescaped_passwords_and_unknown_options_are_refused() {
        for url in [
            "mongodb://u:pa/ss@db",
            "mongodb://u:12/ss@db",
            "mongodb://u:12?ss@db",
            "mongodb://u:p@ss@db",
            "db:27017",
            "mongodb://db/?tsl=true",
        ] {
            assert!(parse(url).is_err(), "{url}");
        }
    }
}
