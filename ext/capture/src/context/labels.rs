//! A fiber's labels, as a stack of changes that can be undone.
//!
//! Setting a label copies its text to the end of a buffer, and restoring cuts the buffer back. Neither allocates once
//! the fiber has been as deep in labels before.

/// How many labels can be in force at once.
pub const MAX_LABELS: usize = 32;
/// In bytes. A longer key or value is cut.
pub const MAX_TEXT: usize = 256;

/// How many changes there were at some moment.
pub type Mark = usize;

#[derive(Debug, PartialEq, Eq)]
pub struct TooManyLabels;

#[derive(Clone, Copy)]
struct Change {
    /// Where its key begins in the text. Its value follows.
    start: usize,
    key_len: u16,
    value_len: u16,
    /// The change that had set this key before, and its place among those in force.
    hides: Option<(u32, u8)>,
}

#[derive(Default)]
pub struct LabelStack {
    text: Vec<u8>,
    changes: Vec<Change>,
    /// The changes whose labels are in force, oldest first.
    in_force: Vec<u32>,
}

impl LabelStack {
    #[inline]
    pub fn mark(&self) -> Mark {
        self.changes.len()
    }

    /// An empty value hides the key's outer one.
    pub fn set(&mut self, key: &[u8], value: &[u8]) -> Result<(), TooManyLabels> {
        let [key, value] = [key, value].map(|text| &text[..text.len().min(MAX_TEXT)]);
        let place = self.iter().position(|(known, _)| known == key);
        if place.is_none() && self.in_force.len() == MAX_LABELS {
            return Err(TooManyLabels);
        }
        let hides = place.map(|place| (self.in_force.remove(place), place as u8));
        if !value.is_empty() {
            self.in_force.push(self.changes.len() as u32);
        }
        self.changes.push(Change {
            start: self.text.len(),
            key_len: key.len() as u16,
            value_len: value.len() as u16,
            hides,
        });
        self.text.extend_from_slice(key);
        self.text.extend_from_slice(value);
        Ok(())
    }

    /// Undoes the changes since the mark, the latest first.
    pub fn restore(&mut self, mark: Mark) {
        for change in self.changes.drain(mark.min(self.changes.len())..).rev() {
            if change.value_len > 0 {
                self.in_force.pop();
            }
            if let Some((hidden, place)) = change.hides {
                self.in_force.insert(place.into(), hidden);
            }
            self.text.truncate(change.start);
        }
    }

    /// The keys and values that are in force.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.in_force.iter().map(|&change| {
            let Change { start, key_len, value_len, .. } = self.changes[change as usize];
            self.text[start..][..usize::from(key_len + value_len)].split_at(key_len.into())
        })
    }

    /// The same labels with no history, so that fibers which start one another do not pile it up.
    pub fn flattened(&self) -> Self {
        let mut flat = Self::default();
        self.iter().for_each(|(key, value)| flat.set(key, value).expect("they were within the limit"));
        flat
    }
}

#[cfg(test)]
mod tests {
    use accounting::Random;

    use super::*;

    type Labels = Vec<(Vec<u8>, Vec<u8>)>;

    fn listed(stack: &LabelStack) -> Labels {
        stack.iter().map(|(key, value)| (key.into(), value.into())).collect()
    }

    #[test]
    fn agrees_with_a_list_that_is_copied_for_each_change() {
        let (mut random, mut stack) = (Random::seeded(11), LabelStack::default());
        let (mut model, mut saved, mut refused) = (Labels::new(), Vec::new(), 0);
        for _ in 0..20_000 {
            if random.below(100) < 3 && !saved.is_empty() {
                saved.truncate(saved.len() - random.below(saved.len() as u64) as usize / 2);
                let (mark, earlier) = saved.pop().unwrap();
                stack.restore(mark);
                model = earlier;
            } else {
                saved.push((stack.mark(), model.clone()));
                let key = format!("key {}", random.below(48)).into_bytes();
                let value = vec![b'a' + random.below(26) as u8; [0, 1, 9, 300, 40][random.below(5) as usize]];
                model.retain(|(known, _)| *known != key);
                let fits = model.len() < MAX_LABELS;
                assert_eq!(stack.set(&key, &value).is_ok(), fits);
                model.extend((fits && !value.is_empty()).then(|| (key, value[..value.len().min(MAX_TEXT)].into())));
                refused += u32::from(!fits);
            }
            assert_eq!(listed(&stack), model);
        }
        assert!(refused > 0 && listed(&stack.flattened()) == model);
        stack.restore(0);
        assert!(stack.text.is_empty() && stack.in_force.is_empty());
    }
}
