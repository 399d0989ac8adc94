//! Joins many notifications into one message: JSON whose `text` suits a Slack or a Mattermost
//! webhook.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::notice::{Digest, Notice, Subject, Topic};
use crate::model::Space;
use crate::model::text::{self, counted, printable, shortened, size, time};

/// For each topic, so that a flood of one cannot crowd out another. The rest are only counted.
const LISTED: usize = 500;
/// What all of `notices` may take. With the text, that is under Mattermost's limit of 300,000 bytes.
const NOTICES_BYTES: usize = 250_000;
/// Mattermost splits a post at 16,383 characters.
const TEXT_BYTES: usize = 16_000;
/// How many runs the text spells out for a topic, how many creators, and how many runs of each.
const IN_TEXT: usize = 8;
const OF_EACH_CREATOR: usize = 3;
const LONGEST_QUOTE: usize = 200;

type OfGroup<'a> = (&'a Notice, &'a Subject);

pub(super) struct Message<'a> {
    /// Within a topic, the soonest deadline first.
    notices: BTreeMap<Topic, Vec<Notice>>,
    digest: Option<Digest>,
    instance: &'a str,
    apply: bool,
}

impl<'a> Message<'a> {
    pub fn new(
        mut all: Vec<Notice>,
        digest: Option<Digest>,
        instance: &'a str,
        apply: bool,
    ) -> Self {
        all.sort_by_key(|notice| notice.subject.as_ref().map(|subject| subject.due_at));
        let mut notices = BTreeMap::<_, Vec<_>>::new();
        all.into_iter().for_each(|notice| notices.entry(notice.topic).or_default().push(notice));
        Self { notices, digest, instance, apply }
    }

    pub fn is_empty(&self) -> bool {
        self.notices.is_empty() && self.digest.is_none()
    }

    pub fn json(&self) -> String {
        let counts =
            BTreeMap::from_iter(self.notices.iter().map(|(topic, all)| (topic, all.len())));
        let listed = self.notices.values().flat_map(|all| {
            let room = NOTICES_BYTES / self.notices.len();
            within(room, all.iter().take(LISTED).map(|notice| json!(notice)), |it| {
                it.to_string().len()
            })
        });
        let message = json!({
            "text": self.text(),
            "instance": shortened(self.instance, LONGEST_QUOTE),
            "dry_run": !self.apply,
            "counts": counts,
            "notices": Value::from_iter(listed),
            "digest": self.digest,
        });
        message.to_string()
    }

    pub fn text(&self) -> String {
        let mode = if self.apply { "" } else { ", in a dry run" };
        let mut lines = vec![format!("oc-watchdog on {}{mode}:", quoted(self.instance))];
        lines.extend(self.digest.as_ref().map(what_was_done));
        let room = (TEXT_BYTES - 1000) / self.notices.len().max(1);
        for (topic, notices) in &self.notices {
            let groups =
                Vec::from_iter(notices.iter().filter_map(|it| Some((it, it.subject.as_ref()?))));
            let all = match topic {
                _ if groups.is_empty() => notices.iter().map(about_site).collect(),
                Topic::HoldEnding => by_creator(&groups),
                _ => listed(&groups, IN_TEXT),
            };
            if !groups.is_empty() {
                lines.push(format!("{} ({}):", heading(*topic), amount(&groups)));
            }
            let (count, before) = (all.len(), lines.len());
            lines.extend(within(room - 200, all.into_iter(), String::len));
            lines.extend(
                (lines.len() - before < count)
                    .then(|| "• and more: `oc-watchdog list` lists them".to_owned()),
            );
        }
        lines.join("\n")
    }
}

/// As many of the items as fit in so many bytes, with one between each two.
fn within<T>(
    mut room: usize,
    items: impl Iterator<Item = T>,
    length: fn(&T) -> usize,
) -> impl Iterator<Item = T> {
    items.map_while(move |item| {
        room = room.checked_sub(length(&item) + 1)?;
        Some(item)
    })
}

fn heading(topic: Topic) -> &'static str {
    match topic {
        Topic::Paused => "The site was paused",
        Topic::Resumed => "The site was resumed",
        Topic::ScansFailing => "Scans are failing",
        Topic::ScansRecovered => "Scans are working again",
        Topic::ManyExpired => "Many runs did not start",
        Topic::NeedsAttention => "Not being cleaned up",
        Topic::InUse => "Still in use, although it should be over",
        Topic::Stuck => "Stuck while being deleted",
        Topic::HoldEnding => "About to be deleted",
    }
}

fn what_was_done(digest: &Digest) -> String {
    format!(
        "Since {}: {} expired, {} of {} deleted, {} freed.",
        time(digest.since),
        counted(digest.expired_bookings as usize, "booking"),
        counted(digest.resources, "resource"),
        counted(digest.groups, "run"),
        size(digest.freed_bytes)
    )
}

fn about_site(notice: &Notice) -> String {
    let parts = [
        Some(heading(notice.topic).to_owned()),
        notice.by.as_ref().map(|by| format!(" by {}", quoted(by))),
        notice.until.map(|until| format!(" until {}", time(until))),
        notice.why.as_ref().map(|why| format!(": {}", quoted(why))),
        notice.command.as_ref().map(|command| format!(". To see more: `{command}`")),
    ];
    parts.into_iter().flatten().collect()
}

fn space(groups: &[OfGroup<'_>]) -> Space {
    groups.iter().map(|(_, subject)| subject.space).sum()
}

fn amount(groups: &[OfGroup<'_>]) -> String {
    let bytes = space(groups).known().map(|space| format!(", {space}"));
    format!("{}{}", counted(groups.len(), "run"), bytes.unwrap_or_default())
}

/// The creators with the most data to lose come first.
fn by_creator(groups: &[OfGroup<'_>]) -> Vec<String> {
    let mut creators = BTreeMap::<_, Vec<_>>::new();
    groups.iter().for_each(|group| creators.entry(group.1.about.owner()).or_default().push(*group));
    let mut creators = Vec::from_iter(creators);
    creators.sort_by_key(|(_, theirs)| Reverse((space(theirs).bytes, theirs.len())));
    let section = |(creator, theirs): (Option<&str>, Vec<_>)| {
        let whose = creator.map_or("Creator not known".to_owned(), |creator| {
            format!("Created by {}", quoted(creator))
        });
        // A name that a look-alike would have to change makes no command.
        let command = creator.map(|creator| {
            format!("oc-watchdog keep --creator={} --for 30d", text::quoted(creator))
        });
        let command =
            command.filter(|command| theirs.len() > 1 && quoted(command) == format!("`{command}`"));
        let to_save =
            command.map(|command| format!(" To keep all of them for 30 days: `{command}`"));
        let heading = format!("{whose}: {}.{}", amount(&theirs), to_save.unwrap_or_default());
        [vec![heading], listed(&theirs, OF_EACH_CREATOR)].concat()
    };
    creators.into_iter().flat_map(section).collect()
}

fn listed(groups: &[OfGroup<'_>], most: usize) -> Vec<String> {
    let more = (groups.len() > most)
        .then(|| format!("• and {} more: `oc-watchdog list` lists them", groups.len() - most));
    groups
        .iter()
        .take(most)
        .map(|(notice, subject)| about_group(notice, subject))
        .chain(more)
        .collect()
}

fn about_group(notice: &Notice, subject: &Subject) -> String {
    let kinds = Vec::from_iter(subject.kinds.iter().map(ToString::to_string));
    let outlook = match subject.due_at {
        Some(due) => format!("due {}. To keep it for 30 days:", time(due)),
        None => format!("{}. To see more:", quoted(notice.why.as_deref().unwrap_or_default())),
    };
    let creator = subject.about.owner().filter(|_| notice.topic != Topic::HoldEnding);
    let parts = [
        Some(format!("• `{}`", subject.group)),
        subject.about.workflow.as_ref().map(|workflow| format!(" {}", quoted(workflow))),
        creator.map(|creator| format!(" by {}", quoted(creator))),
        Some(format!(": {}", kinds.join(", "))),
        subject.space.known().map(|space| format!(" ({space})")),
        notice.command.as_ref().map(|command| format!(", {outlook} `{command}`")),
    ];
    parts.into_iter().flatten().collect()
}

/// Outside text as inline code, in which neither Slack nor Mattermost applies markup.
/// Similar-looking characters replace those that could end the code, and those that Slack reads as
/// a mention or a link even there.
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
