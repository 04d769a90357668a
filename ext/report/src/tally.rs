//! Sums by key, and their ranking.

use std::hash::Hash;

use foldhash::HashMap;

pub struct Tally<K>(HashMap<K, f64>);

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Clone + Ord + Hash> Tally<K> {
    pub fn add(&mut self, key: K, value: f64) {
        *self.0.entry(key).or_default() += value;
    }

    pub fn get(&self, key: &K) -> f64 {
        self.0.get(key).copied().unwrap_or(0.0)
    }

    pub fn total(&self) -> f64 {
        self.0.values().fold(0.0, |sum, value| sum + value)
    }

    /// Largest first.
    pub fn ranked(&self) -> Vec<(K, f64)> {
        let positive = self.0.iter().filter(|(_, value)| **value > 0.0);
        let mut ranked: Vec<_> = positive.map(|(key, value)| (key.clone(), *value)).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        ranked
    }

    pub fn largest(&self) -> Option<(K, f64)> {
        self.ranked().into_iter().next()
    }
}

impl<K: Clone + Ord + Hash> FromIterator<(K, f64)> for Tally<K> {
    fn from_iter<I: IntoIterator<Item = (K, f64)>>(items: I) -> Self {
        let mut tally = Self::default();
        items.into_iter().for_each(|(key, value)| tally.add(key, value));
        tally
    }
}
