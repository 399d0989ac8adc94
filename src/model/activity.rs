//! What was seen when a group was checked for signs of life.

/// The result of looking for something. Absent, failed and not looked for are three things.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Probe<T> {
    #[default]
    NotMade,
    Failed(String),
    Nothing,
    Found(T),
}

/// A pod in the group's namespace: a Running one if there is any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodSighting {
    pub name: String,
    pub running: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Activity {
    pub pod: Probe<PodSighting>,
    /// The name of a bucket of the group that holds an object.
    pub filled_bucket: Probe<String>,
}
