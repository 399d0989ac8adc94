//! The last 24 hours of the journal, as stacked bars.

use maud::{Markup, html};

use crate::daemon::status::activity::Hour;
use crate::model::text::{size, time};

const HEIGHT: f64 = 56.0;
const LAYERS: [&str; 3] = ["gone", "expired", "failed"];

pub(super) fn chart(hours: &[Hour]) -> Markup {
    let layers = |hour: &Hour| [hour.counts.gone, hour.counts.expired, hour.counts.failed];
    let tallest = hours.iter().map(|hour| layers(hour).iter().sum()).fold(1, u64::max);
    let scaled = |count: u64| count as f64 / tallest as f64 * HEIGHT;
    let freed = hours.iter().map(|hour| hour.counts.freed_bytes).fold(0, u64::saturating_add);
    html! {
        section.card {
            h3 { "Last 24 hours" @if freed > 0 { ": " (size(freed)) " freed" } }
            @let view = format!("0 0 {} {}", hours.len() * 10, HEIGHT + 1.0);
            svg viewBox=(view) preserveAspectRatio="none" role="img" aria-label="Actions in each hour" {
                @for (column, hour) in hours.iter().enumerate() {
                    rect.axis x=(column * 10) y=(HEIGHT) width="8" height="1" {}
                    @for (layer, count) in layers(hour).into_iter().enumerate().filter(|(_, count)| *count > 0) {
                        @let top = layers(hour)[..=layer].iter().sum();
                        rect.(LAYERS[layer]) x=(column * 10) y=(HEIGHT - scaled(top)) width="8" height=(scaled(count)) {
                            title { (count) " " (LAYERS[layer]) " in the hour from " (time(hour.from)) }
                        }
                    }
                }
            }
            p.legend {
                @for (layer, name) in LAYERS.into_iter().enumerate() {
                    span { i.(name) {} (hours.iter().map(|hour| layers(hour)[layer]).sum::<u64>()) " " (name) }
                }
            }
        }
    }
}
