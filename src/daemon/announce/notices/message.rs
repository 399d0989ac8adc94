//! Many notices as one message: JSON whose `text` suits a Slack or a Mattermost webhook.

use std::collections::BTreeMap;

use serde_json::json;

use super::notice::{Notice, Subject, Topic};
use crate::model::text::{counted, printable, shortened, size, time};

/// For each topic, so that a flood of one cannot crowd out another. The rest are only counted.
const KEPT: usize = 500;
/// How many of those the text spells out. Mattermost splits a post at 16,383 characters.
const IN_TEXT: usize = 8;
const LONGEST_QUOTE: usize = 200;

#[derive(Default)]
pub(super) struct Batch {
    /// In the order in which they happened.
    notices: Vec<Notice>,
    counts: BTreeMap<Topic, usize>,
}

impl Batch {
    pub fn add(&mut self, notice: Notice) {
        let count = self.counts.entry(notice.topic).or_default();
        *count += 1;
        if *count <= KEPT {
            self.notices.push(notice);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.notices.is_empty()
    }

    pub fn json(&self, instance: &str, apply: bool) -> String {
        let message = json!({
            "text": self.text(instance, apply),
            "instance": instance,
            "dry_run": !apply,
            "counts": self.counts,
            "notices": self.notices,
        });
        message.to_string()
    }

    fn text(&self, instance: &str, apply: bool) -> String {
        let mode = if apply { "" } else { ", in a dry run" };
        let mut lines = vec![format!("oc-watchdog on {}{mode}:", quoted(instance))];
        // Of the site's own news the latest matters most, since it says how things stand.
        let site: Vec<_> = self.notices.iter().filter(|notice| notice.subject.is_none()).collect();
        let latest = &site[site.len().saturating_sub(IN_TEXT)..];
        lines.extend(latest.iter().map(|notice| about_site(notice)));
        for (topic, count) in &self.counts {
            let notices = self.notices.iter().filter(|notice| notice.topic == *topic);
            let groups = notices.filter_map(|notice| Some((notice, notice.subject.as_ref()?)));
            let listed: Vec<_> = groups
                .take(IN_TEXT)
                .map(|(notice, subject)| about_group(notice, subject))
                .collect();
            if !listed.is_empty() {
                let more = count - listed.len();
                lines.push(format!("{} ({}):", heading(*topic), counted(*count, "group")));
                lines.extend(listed);
                lines.extend(
                    (more > 0).then(|| format!("• and {more} more: `oc-watchdog scan` lists them")),
                );
            }
        }
        lines.join("\n")
    }
}

fn heading(topic: Topic) -> &'static str {
    match topic {
        Topic::Paused => "The site was paused",
        Topic::Resumed => "The site was resumed",
        Topic::ScansFailing => "Scans are failing",
        Topic::ScansRecovered => "Scans are working again",
        Topic::InUse => "Still in use, although the records are closed",
        Topic::Stuck => "Stuck while being deleted",
        Topic::HoldEnding => "About to be deleted",
    }
}

fn about_site(notice: &Notice) -> String {
    let parts = [
        Some(heading(notice.topic).to_owned()),
        notice.by.as_ref().map(|by| format!(" by {}", quoted(by))),
        notice.until.map(|until| format!(" until {}", time(until))),
        notice.why.as_ref().map(|why| format!(": {}", quoted(why))),
    ];
    parts.into_iter().flatten().collect()
}

fn about_group(notice: &Notice, subject: &Subject) -> String {
    let mut kinds: Vec<_> = subject.kinds.iter().map(ToString::to_string).collect();
    kinds.dedup();
    let outlook = match subject.due_at {
        Some(due) => format!("due {}. To save it:", time(due)),
        None => format!("{}. To see more:", quoted(notice.why.as_deref().unwrap_or_default())),
    };
    let parts = [
        Some(format!("• `{}`", subject.group)),
        subject.about.workflow.as_ref().map(|workflow| format!(" {}", quoted(workflow))),
        subject.about.creator.as_ref().map(|creator| format!(" by {}", quoted(creator))),
        Some(format!(": {}", kinds.join(", "))),
        subject.bytes.map(|bytes| format!(" ({})", size(bytes))),
        Some(format!(", {outlook} `{}`", subject.command)),
    ];
    parts.into_iter().flatten().collect()
}

/// Outside text as inline code, in which neither Slack nor Mattermost applies markup. Look-alikes
/// stand in for what could end the code, and for what Slack reads as a mention or a link even there.
fn quoted(text: &str) -> String {
    let harmless = |character| match character {
        '`' => '\'',
        '<' => '‹',
        '>' => '›',
        '@' => '＠',
        '&' => '＆',
        other => other,
    };
    let text: String = shortened(&printable(text), LONGEST_QUOTE).chars().map(harmless).collect();
    // Slack does not take two backticks with only spaces between them for code.
    format!("`{}`", Some(text.trim()).filter(|text| !text.is_empty()).unwrap_or("-"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::daemon::status::about::About;
    use crate::model::{GroupId, Kind};
    use crate::testing::seeded;

    fn in_use(text: &str) -> Notice {
        let about = About {
            workflow: Some(text.to_owned()),
            creator: Some(text.to_owned()),
            ..Default::default()
        };
        let (group, kinds, command) =
            (GroupId::of_record("id"), vec![Kind::Bucket], "x".to_owned());
        let subject = Some(Subject { group, about, kinds, bytes: None, due_at: None, command });
        Notice { topic: Topic::InUse, by: None, why: Some(text.to_owned()), until: None, subject }
    }

    fn paused(text: &str) -> Notice {
        Notice { topic: Topic::Paused, by: Some(text.to_owned()), subject: None, ..in_use(text) }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn outside_text_changes_nothing_outside_its_code_span(
            text in r"(`|<!channel>|@here|&lt;|\*|\[a\]\(b\)|\n|\r| |\\|.){0,12}",
        ) {
            let message = |text: &str| {
                let mut batch = Batch::default();
                [paused(text), in_use(text)].into_iter().for_each(|notice| batch.add(notice));
                batch.text(text, true)
            };
            let outside = |message: &str| message.split('`').step_by(2).collect::<String>();
            let (odd, plain) = (message(&text), message("plain"));
            prop_assert_eq!(outside(&odd), outside(&plain));
            prop_assert_eq!(odd.lines().count(), plain.lines().count());
            prop_assert!(!odd.contains(['<', '>', '@', '&']) && !odd.contains("``"));
        }
    }

    #[test]
    fn a_flood_is_counted_and_does_not_crowd_out_a_pause() {
        let mut batch = Batch::default();
        (0..10_000).for_each(|_| batch.add(in_use(&"long ".repeat(100))));
        batch.add(paused("the breaker"));
        let text = batch.text("host", true);
        assert_eq!(batch.notices.len(), KEPT + 1);
        assert!(text.contains("paused by `the breaker`") && text.contains("(10000 groups)"));
        assert!(text.contains("and 9992 more") && text.len() < 16_000, "{text}");
    }
}
