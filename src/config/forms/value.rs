//! Parsers for single values. Each error completes a sentence that starts with the key.

use std::net::SocketAddr;
use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::config::LogFormat;
use crate::model::text::quantity;
use crate::model::{Pattern, PatternError, WholeName};

pub fn word(text: &str) -> Result<String, String> {
    match text {
        "" => Err("must not be empty".to_owned()),
        _ if text.contains(char::is_control) => {
            Err("must not contain a line break or a control character".to_owned())
        }
        _ => Ok(text.to_owned()),
    }
}

pub fn line(text: &str) -> Result<String, String> {
    match text.len() {
        0..=500 => word(text),
        _ => Err("must not be longer than 500 bytes".to_owned()),
    }
}

/// The name of a collection, or the dotted path of a field.
pub fn identifier(text: &str) -> Result<String, String> {
    match text.contains('$') || text.split('.').any(str::is_empty) {
        true => Err(format!("{text:?} is not a name that MongoDB accepts")),
        false => word(text),
    }
}

pub fn identifier_or_none(text: &str) -> Result<Option<String>, String> {
    (!text.is_empty()).then(|| identifier(text)).transpose()
}

/// `90s`, `1h30m`, `7d` or `7 days`. A bare number is refused, since `7` could mean either end.
pub fn duration(text: &str) -> Result<Duration, String> {
    if text.parse::<f64>().is_ok() {
        return Err(format!(
            "{text:?} has no unit; write it like \"{text}s\", \"{text}h\" or \"{text}d\""
        ));
    }
    let span: Span = text
        .parse()
        .map_err(|_| format!("{text:?} is not a duration such as \"90s\", \"1h30m\" or \"7d\""))?;
    let signed = (span.to_duration(SpanRelativeTo::days_are_24_hours()))
        .map_err(|_| format!("{text:?} has no fixed length; give months and years in days"))?;
    signed.try_into().map_err(|_| format!("{text:?} is negative"))
}

/// `500GiB`, `1.5 TB` or `20g`, in bytes. A bare number is refused, as it is for a duration.
pub fn size(text: &str) -> Result<u64, String> {
    let plain = text.replace(' ', "").to_uppercase().replace('I', "i");
    let bytes = quantity(plain.strip_suffix('B').unwrap_or(&plain));
    (bytes.filter(|_| text.trim().ends_with(char::is_alphabetic)))
        .ok_or_else(|| format!("{text:?} is not a size such as \"500GiB\" or \"2TB\""))
}

pub fn positive_duration(text: &str) -> Result<Duration, String> {
    Some(duration(text)?)
        .filter(|duration| !duration.is_zero())
        .ok_or_else(|| "must be longer than zero".to_owned())
}

/// Zero is refused, since it could be read as "at once" and as "switched off".
pub fn duration_or_never(text: &str) -> Result<Option<Duration>, String> {
    let period = (!text.eq_ignore_ascii_case("never")).then(|| duration(text)).transpose()?;
    match period {
        Some(Duration::ZERO) => Err("must be longer than zero, or \"never\"".to_owned()),
        period => Ok(period),
    }
}

pub fn count(text: &str) -> Result<usize, String> {
    text.parse().map_err(|_| format!("{text:?} is not a whole number of zero or more"))
}

pub fn concurrency(text: &str) -> Result<usize, String> {
    Some(count(text)?)
        .filter(|count| (1..=256).contains(count))
        .ok_or_else(|| "must be from 1 to 256".to_owned())
}

pub fn percent(text: &str) -> Result<usize, String> {
    (text.parse().ok().filter(|percent| *percent <= 100))
        .ok_or_else(|| format!("{text:?} is not a whole number from 0 to 100"))
}

pub fn integer(text: &str) -> Result<i64, String> {
    text.parse().map_err(|_| format!("{text:?} is not a whole number"))
}

pub fn boolean(text: &str) -> Result<bool, String> {
    text.to_lowercase().parse().map_err(|_| format!("{text:?} is neither true nor false"))
}

pub fn log_format(text: &str) -> Result<LogFormat, String> {
    text.parse().map_err(|_| format!("{text:?} is not one of auto, text, json and journald"))
}

pub fn log_level(text: &str) -> Result<tracing::Level, String> {
    text.parse().map_err(|_| format!("{text:?} is not one of error, warn, info and debug"))
}

pub fn pattern(text: &str) -> Result<Pattern, String> {
    Pattern::new(text).map_err(on_one_line)
}

pub fn whole_name(text: &str) -> Result<WholeName, String> {
    WholeName::new(&word(text)?).map_err(on_one_line)
}

/// The regex crate draws its errors over several lines, and the last one says what is wrong.
fn on_one_line(error: PatternError) -> String {
    match error.to_string().split_once('\n') {
        Some((_, rest)) => {
            format!("is not a regular expression ({})", rest.lines().last().unwrap_or(rest))
        }
        None => error.to_string(),
    }
}

pub fn listen(text: &str) -> Result<Option<SocketAddr>, String> {
    let address = text.replacen("localhost:", "127.0.0.1:", 1);
    match address.as_str() {
        "" => Ok(None),
        address => address
            .parse()
            .map(Some)
            .map_err(|_| format!("{text:?} is not an address such as \"127.0.0.1:9788\"")),
    }
}

/// Never quotes the value: a webhook's address is its password.
pub fn web_address(text: &str) -> Result<(), String> {
    match text.parse::<http::Uri>().ok().as_ref().and_then(http::Uri::scheme_str) {
        Some("http" | "https") => Ok(()),
        _ => Err("must be an address that starts with http:// or https://".to_owned()),
    }
}

/// Never quotes the value, which may contain credentials by mistake.
pub fn endpoint(text: &str) -> Result<String, String> {
    let uri: Option<http::Uri> = text.trim_end_matches('/').parse().ok();
    let parts = uri
        .as_ref()
        .and_then(|uri| Some((uri.scheme_str()?, uri.authority()?, uri.path_and_query()?)));
    match parts {
        _ if text.contains('@') => {
            Err("must not contain credentials; use access_key and secret_key".to_owned())
        }
        Some((scheme @ ("http" | "https"), authority, path)) if path == "/" => {
            Ok(format!("{scheme}://{authority}"))
        }
        _ => Err("must be http:// or https:// and a host, with no path".to_owned()),
    }
}
