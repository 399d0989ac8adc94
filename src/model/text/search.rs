//! A name as a person types it: in any case, with or without accents, and with spaces, hyphens or
//! underscores between its words.

/// What is looked for among the names of workflows and creators.
#[derive(Clone, Debug)]
pub struct Search(String);

impl Search {
    /// `None` for text that has nothing to look for.
    pub fn new(text: &str) -> Option<Self> {
        Some(Self(folded(text))).filter(|search| !search.0.is_empty())
    }

    pub fn is_part_of(&self, name: &str) -> bool {
        folded(name).contains(&self.0)
    }

    pub fn is_all_of(&self, name: &str) -> bool {
        folded(name) == self.0
    }

    /// A name in printable ASCII can only match if it contains this, in upper or lower case.
    pub fn longest_word(&self) -> &str {
        self.0.split(' ').max_by_key(|word| word.len()).unwrap_or_default()
    }
}

fn folded(text: &str) -> String {
    let plain = deunicode::deunicode(&text.replace(char::is_control, " ")).to_lowercase();
    Vec::from_iter(plain.replace(['-', '_'], " ").split_whitespace()).join(" ")
}
