//! The charts: bars, drawn with the page's own styles.

use std::time::Duration;

use jiff::Timestamp;
use maud::{Markup, html};

use super::parts::{Format, at_time};
use crate::daemon::status::activity::Period;
use crate::daemon::status::outlook::Outlook;
use crate::model::text::{counted, size};
use crate::plan::after;

const ACTIONS: [&str; 3] = ["deleted", "expired", "failed"];

#[derive(Default)]
struct Bar {
    /// From the bottom up, each with the class that colours it.
    layers: Vec<(&'static str, u64)>,
    above: String,
    below: Vec<Markup>,
    /// What the bar shows, in words.
    title: String,
}

pub(super) fn deadlines(outlook: &Outlook, now: Timestamp) -> Markup {
    let bars = outlook.days.iter().zip(1..).map(|(amount, days)| {
        let end = Some(after(now, Duration::from_hours(24 * days))).filter(|_| days < outlook.days.len() as u64);
        let day = html! { @match end { Some(end) => { "by " (at_time(end, Format::Day)) }, None => "later" } };
        let bytes = amount.space.bytes.map(size).unwrap_or_default();
        Bar {
            layers: vec![(if days == 1 { "soon" } else { "due" }, amount.groups as u64)],
            above: if amount.groups > 0 { amount.groups.to_string() } else { String::new() },
            title: format!("{} {bytes}", counted(amount.groups, "run")),
            below: vec![day, html! { (bytes) }],
        }
    });
    let heading = "Runs with something to be deleted, and the space that is freed, for each 24 hours from now";
    let note = html! { "By default, a volume with the reclaim policy Retain frees no space, because its disk stays." };
    chart("deadlines", heading, bars.collect(), note)
}

pub(super) fn freed(days: &[Period]) -> Markup {
    let freed = || days.iter().map(|day| day.counts.freed_bytes);
    let bars = days.iter().map(|day| Bar {
        layers: vec![("deleted", day.counts.freed_bytes)],
        title: format!("{}: {}", day.from.strftime("%-d %b"), size(day.counts.freed_bytes)),
        ..Bar::default()
    });
    let legend = html! {
        @if let Some(first) = days.first() { span { (first.from.strftime("%-d %b")) } }
        @if let Some(most) = freed().max().filter(|most| *most > 0) { span { "at most " (size(most)) " a day" } }
        span { "today" }
    };
    let heading =
        format!("Last {} days: {} freed", days.len(), size(freed().fold(0, u64::saturating_add)));
    chart("space", &heading, bars.collect(), legend)
}

pub(super) fn actions(hours: &[Period]) -> Markup {
    let counts = |hour: &Period| [hour.counts.gone, hour.counts.expired, hour.counts.failed];
    let bars = hours.iter().map(|hour| {
        let layers = Vec::from_iter(ACTIONS.into_iter().zip(counts(hour)));
        let words =
            Vec::from_iter(layers.iter().map(|(action, count)| format!("{count} {action}")));
        Bar {
            title: format!("From {}: {}", hour.from.strftime("%H:%M UTC"), words.join(", ")),
            layers,
            ..Bar::default()
        }
    });
    let legend = html! {
        @for (layer, action) in ACTIONS.into_iter().enumerate() {
            span { i.(action) {} (hours.iter().map(|hour| counts(hour)[layer]).sum::<u64>()) " " (action) }
        }
    };
    chart("actions", &format!("Last {} hours", hours.len()), bars.collect(), legend)
}

fn chart(id: &str, heading: &str, bars: Vec<Bar>, legend: Markup) -> Markup {
    let height = |bar: &Bar| bar.layers.iter().map(|(_, value)| *value as f64).sum::<f64>();
    let tallest = bars.iter().map(height).fold(1.0, f64::max);
    html! {
        figure.card #(id) {
            figcaption { (heading) }
            div.bars {
                @for bar in &bars {
                    div role="img" title=(bar.title) aria-label=(bar.title) {
                        div.stack {
                            span { (bar.above) }
                            @for (class, value) in bar.layers.iter().rev().filter(|(_, value)| *value > 0) {
                                i.(class) style=(format!("height: {:.2}rem", *value as f64 / tallest * 4.5)) {}
                            }
                        }
                        @for line in &bar.below { p { (line) } }
                    }
                }
            }
            p.legend { (legend) }
        }
    }
}
