//! Lets serde call the parsers in [`value`]. A variable is always text, so every value is parsed
//! from its text, and a setting means the same wherever it is given.

use std::net::SocketAddr;
use std::time::Duration;

use config::{FileFormat, Source, Value, ValueKind};
use secrecy::SecretString;
use serde::de::{Deserialize, Deserializer, Error};

use super::value;
use crate::config::{LogFormat, Schedule};
use crate::model::{Pattern, WholeName};

/// Each reader fills a field of its type, or an `Option` of it.
macro_rules! readers {
    ($($name:ident: $type:ty = $shape:ident($parse:expr);)*) => {$(
        pub(in crate::config) fn $name<'de, D: Deserializer<'de>, T: From<$type>>(from: D) -> Result<T, D::Error> {
            $shape(&Value::deserialize(from)?, $parse).map(T::from).map_err(D::Error::custom)
        }
    )*};
}

readers! {
    boolean: bool = single(value::boolean);
    concurrency: usize = single(value::concurrency);
    count: usize = single(value::count);
    duration: Duration = single(value::duration);
    duration_or_never: Option<Duration> = single(value::duration_or_never);
    endpoint: String = single(value::endpoint);
    identifier: String = single(value::identifier);
    identifier_or_none: Option<String> = single(value::identifier_or_none);
    identifiers: Vec<String> = list(value::identifier);
    integer: i64 = single(value::integer);
    integers: Vec<i64> = list(value::integer);
    line: String = single(value::line);
    listen: Option<SocketAddr> = single(value::listen);
    log_format: LogFormat = single(value::log_format);
    log_level: tracing::Level = single(value::log_level);
    pattern: Pattern = single(value::pattern);
    percent: usize = single(value::percent);
    positive_duration: Duration = single(value::positive_duration);
    schedule: Schedule = single(str::parse::<Schedule>);
    secret: SecretString = quoted(|text| value::word(text).map(SecretString::from));
    whole_name: WholeName = single(value::whole_name);
    word: String = single(value::word);
    words: Vec<String> = list(value::word);
}

type Parser<T> = fn(&str) -> Result<T, String>;

fn single<T>(value: &Value, parse: Parser<T>) -> Result<T, String> {
    match &value.kind {
        ValueKind::Array(_) | ValueKind::Table(_) | ValueKind::Nil => {
            Err("must be a single value".to_owned())
        }
        single => parse(single.to_string().trim()),
    }
}

/// TOML would read an unquoted `1_000` or `0x1f` as another string than was meant.
fn quoted<T>(value: &Value, parse: Parser<T>) -> Result<T, String> {
    match value.kind {
        ValueKind::String(_) => single(value, parse),
        _ => Err("must be in quotes".to_owned()),
    }
}

/// An array; or text, which is either an array as TOML writes one or items between commas.
fn list<T>(value: &Value, parse: Parser<T>) -> Result<Vec<T>, String> {
    let items = match &value.kind {
        ValueKind::Array(items) => items.clone(),
        _ => single(value, |text| match text.starts_with('[') {
            true => array(text).ok_or_else(|| r#"is not a list such as ["a", "b"]"#.to_owned()),
            false => Ok(between_commas(text)),
        })?,
    };
    items.iter().map(|item| single(item, parse)).collect()
}

fn array(text: &str) -> Option<Vec<Value>> {
    let line = config::File::from_str(&format!("list = {text}"), FileFormat::Toml);
    line.collect().ok()?.remove("list")?.into_array().ok()
}

/// The parts of an LDAP name, as in `uid=oc,dc=example`, stay together.
fn between_commas(text: &str) -> Vec<Value> {
    let parts: Vec<_> = text.split_terminator(',').collect();
    let items = parts.chunk_by(|one, next| one.contains('=') && next.contains('='));
    items.map(|parts| parts.join(",").into()).collect()
}
