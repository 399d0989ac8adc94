//! A cap on how many distinct things one scan may act on.

use std::collections::BTreeSet;

#[derive(Clone, Debug)]
pub struct Budget<T> {
    cap: usize,
    admitted: BTreeSet<T>,
}

impl<T: Ord + Clone> Budget<T> {
    pub fn new(cap: usize) -> Self {
        Self { cap, admitted: BTreeSet::new() }
    }

    pub fn room(&self) -> usize {
        self.cap - self.admitted.len()
    }

    pub fn has_admitted(&self, item: &T) -> bool {
        self.admitted.contains(item)
    }

    /// What was admitted once is admitted again at no cost.
    pub fn admit(&mut self, item: &T) -> bool {
        if self.admitted.len() < self.cap {
            self.admitted.insert(item.clone());
        }
        self.admitted.contains(item)
    }
}
