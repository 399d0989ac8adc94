//! The settings that the daemon needs in order to report that the other settings are wrong.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Duration;

use super::layers::{self, Layer};
use super::{Log, Secret, Sources, value};

pub struct Reporting {
    pub listen: Option<SocketAddr>,
    pub log: Log,
    /// `notify.url`, with what a notice needs besides.
    pub hook: Option<Secret>,
    pub instance: String,
    pub call_timeout: Duration,
}

impl Reporting {
    /// Never fails: each value comes from its variable, else the file, else its default, passing
    /// over any that cannot be read.
    pub fn read(sources: &Sources) -> Self {
        let layers = [
            layers::variables(sources).unwrap_or_default(),
            sources.file.as_deref().and_then(|path| layers::file(path).ok()).unwrap_or_default(),
            layers::over_defaults(Layer::new(), &BTreeSet::new()),
        ];
        let hook = layers.iter().find_map(|layer| {
            let text = |key| Some(layer.get(key)?.value.to_string().trim().to_owned());
            let file = text("notify.url_file").map(|path| Secret::File(sources.resolve(&path)));
            file.or(text("notify.url").map(|url| Secret::Inline(url.into())))
        });
        Self {
            hook,
            instance: first_valid(&layers, "journal.instance", value::word),
            call_timeout: first_valid(&layers, "limits.call_timeout", value::positive_duration),
            listen: first_valid(&layers, "http.listen", value::listen),
            log: Log {
                format: first_valid(&layers, "log.format", value::log_format),
                level: first_valid(&layers, "log.level", value::log_level),
            },
        }
    }
}

fn first_valid<T>(layers: &[Layer], key: &str, parse: fn(&str) -> Result<T, String>) -> T {
    let mut texts = layers.iter().filter_map(|layer| Some(layer.get(key)?.value.to_string()));
    texts.find_map(|text| parse(text.trim()).ok()).expect("the default is valid")
}
