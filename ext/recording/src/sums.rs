//! Sums by stack and key, in the order in which they first came.
//!
//! That order is nearly the dictionary's, and a stack's first sum is found without hashing. Both spare the processor's
//! caches.

use std::hash::Hash;

use profile::{HashIndex, StackId};

use crate::id_map::IdMap;

#[derive(Clone)]
pub struct Sums<K, V> {
    pub entries: Vec<((StackId, K), V)>,
    /// For each stack, one more than the place of its first entry, or 0.
    first: IdMap,
    others: HashIndex,
}

impl<K, V> Default for Sums<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), first: IdMap::default(), others: HashIndex::default() }
    }
}

impl<K: Eq + Hash, V: Default> Sums<K, V> {
    pub fn sum(&mut self, key: (StackId, K)) -> &mut V {
        self.sum_within(key, usize::MAX).expect("no table is that long")
    }

    /// A new sum is made only while there are fewer than `limit`.
    pub fn sum_within(&mut self, key: (StackId, K), limit: usize) -> Option<&mut V> {
        let Self { entries, first, others } = self;
        let first = first.entry(key.0.0);
        let found = match first.checked_sub(1) {
            None => Err(None),
            Some(place) if entries[place as usize].0 == key => Ok(place),
            Some(_) => others.find(&key, |place| &entries[place as usize].0).map_err(Some),
        };
        let next = entries.len() as u32;
        match found {
            Ok(place) => return Some(&mut entries[place as usize].1),
            Err(_) if entries.len() >= limit => return None,
            Err(None) => *first = next + 1,
            Err(Some(vacancy)) => drop(others.insert(vacancy, next)),
        }
        entries.push((key, V::default()));
        entries.last_mut().map(|(_, sum)| sum)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_as_a_map_does_until_its_limit() {
        let (mut random, mut sums) = (accounting::Random::seeded(3), Sums::<u64, u64>::default());
        let mut map = std::collections::BTreeMap::new();
        for _ in 0..5_000 {
            let (stack, key) = (random.below(100) as u32, random.below(5));
            let sum = sums.sum_within((StackId(stack), key), 300);
            assert_eq!(sum.is_some(), map.len() < 300 || map.contains_key(&(stack, key)));
            if let Some(sum) = sum {
                *sum += 1;
                *map.entry((stack, key)).or_insert(0) += 1;
            }
        }
        assert_eq!(sums.entries.len(), 300);
        assert!(sums.entries.iter().all(|((stack, key), sum)| map[&(stack.0, *key)] == *sum));
    }
}
