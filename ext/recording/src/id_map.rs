//! A number for each ID of one of the dictionary's tables.

const PAGE: usize = 512;

/// It is found without hashing, as in an array, but only the pages that are written exist. So a short recording pays
/// for the IDs that it uses, and not for the size of the dictionary.
#[derive(Clone, Default)]
pub struct IdMap {
    pages: Vec<Option<Box<[u32; PAGE]>>>,
}

impl IdMap {
    /// Zero if nothing has been stored for the ID.
    #[inline]
    pub fn get(&self, id: u32) -> u32 {
        self.pages.get(id as usize / PAGE).and_then(Option::as_ref).map_or(0, |page| page[id as usize % PAGE])
    }

    #[inline]
    pub fn entry(&mut self, id: u32) -> &mut u32 {
        let (page, place) = (id as usize / PAGE, id as usize % PAGE);
        if page >= self.pages.len() {
            self.pages.resize(page + 1, None);
        }
        &mut self.pages[page].get_or_insert_with(|| Box::new([0; PAGE]))[place]
    }
}
