//! A cap on how many distinct things one scan may act on.

use std::collections::BTreeSet;

#[derive(Debug)]
pub struct Budget<T> {
    cap: usize,
    admitted: BTreeSet<T>,
}

impl<T: Ord + Clone> Budget<T> {
    pub fn new(cap: usize) -> Self {
        Self { cap, admitted: BTreeSet::new() }
    }

    /// What was admitted once is admitted again at no cost.
    pub fn admit(&mut self, item: &T) -> bool {
        if self.admitted.len() < self.cap {
            self.admitted.insert(item.clone());
        }
        self.admitted.contains(item)
    }
}
