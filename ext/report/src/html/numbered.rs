//! Gives each distinct value a number.

use foldhash::HashMap;

pub struct Numbered<T> {
    pub values: Vec<T>,
    index: HashMap<T, u32>,
}

impl<T: Clone + Eq + std::hash::Hash> Numbered<T> {
    /// `first` gets 0.
    pub fn new(first: T) -> Self {
        Self { values: vec![first.clone()], index: [(first, 0)].into_iter().collect() }
    }

    pub fn number(&mut self, value: T) -> u32 {
        *self.index.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() as u32 - 1
        })
    }
}
