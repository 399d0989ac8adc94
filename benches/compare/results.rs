//! Prints figures as they come, each target beside its figure, and draws the comparisons.

use crate::measure::EARLIER;

pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

#[derive(Default)]
pub struct Results {
    /// Each has the watchdog first.
    contests: Vec<(String, Vec<(&'static str, f64)>)>,
}

impl Results {
    pub fn contest(&mut self, title: &str, seconds: &[(&'static str, f64)]) {
        println!("\n{title}");
        for (name, time) in seconds {
            println!("  {name:<44} {time:>8.3} s  {:>6.2}×", time / seconds[0].1);
        }
        let peers = seconds.iter().filter(|(name, _)| *name != EARLIER);
        self.contests.push((title.to_owned(), peers.copied().collect()));
    }

    /// How many times faster than `peer` the first contestant was, if that peer took part.
    pub fn lead(&self, seconds: &[(&str, f64)], peer: &str, target: f64) {
        if let Some((_, time)) = seconds.iter().find(|(name, _)| *name == peer) {
            self.target(
                &format!("lead over {peer}"),
                time / seconds[0].1,
                "×",
                Target::AtLeast(target),
            );
        }
    }

    pub fn target(&self, name: &str, value: f64, unit: &str, target: Target) {
        let (is_met, bound, limit) = match target {
            Target::AtLeast(limit) => (value >= limit, "least", limit),
            Target::AtMost(limit) => (value <= limit, "most", limit),
        };
        let verdict = if is_met { "met" } else { "MISSED" };
        println!("{:<62} target: at {bound} {limit}, {verdict}", figure(name, value, unit));
    }

    pub fn figures(&self, title: &str, figures: &[(&str, f64, &str)]) {
        println!("\n{title}");
        for (name, value, unit) in figures {
            self.figure(name, *value, unit);
        }
    }

    pub fn figure(&self, name: &str, value: f64, unit: &str) {
        println!("{}", figure(name, value, unit));
    }

    /// Bars on a linear scale for each contest. One that would dwarf the rest is cut off.
    pub fn chart(&self) -> String {
        let (mut shapes, mut y) = (String::new(), 8);
        for (title, seconds) in &self.contests {
            y += 24;
            shapes += &format!("<text x='16' y='{y}' font-weight='bold'>{title}</text>\n");
            let times = seconds.iter().map(|(_, time)| *time);
            let full = times.filter(|time| *time < 50.0 * seconds[0].1).fold(0.0, f64::max);
            for (name, time) in seconds {
                y += 22;
                let width = (time / full * 330.0).min(380.0);
                let fill = if name.starts_with("oc-watchdog") { "#2563c9" } else { "#a3adb8" };
                let cut = if width == 380.0 { " (cut off)" } else { "" };
                shapes += &format!(
                    "<text x='16' y='{y}'>{name}</text>\
                     <rect x='240' y='{}' width='{width:.1}' height='14' fill='{fill}'/>\
                     <text x='{:.1}' y='{y}'>{time:.2} s{cut}</text>\n",
                    y - 12,
                    246.0 + width
                );
            }
            y += 10;
        }
        format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='760' height='{}' font-family='sans-serif' \
             font-size='13' fill='#1b2026'>\n<rect width='100%' height='100%' fill='#fff'/>\n{shapes}</svg>\n",
            y + 8
        )
    }
}

fn figure(name: &str, value: f64, unit: &str) -> String {
    let digits = match unit {
        "s" => 3,
        "×" => 2,
        "MiB" => 1,
        _ => 0,
    };
    format!("  {name:<44} {value:>8.digits$} {unit}")
}
