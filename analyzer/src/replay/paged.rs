//! A list with an entry for each step, which is kept on disk once it is long.

use std::cell::RefCell;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

/// Entries in a page.
const PAGE: usize = 1 << 10;
/// So many stay in memory, so that a short run needs no file.
const FIRST_PAGES: usize = 16;
const CACHED_PAGES: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct Paged<T> {
    /// The full ones, each with its first entry.
    pages: Vec<(T, Page<T>)>,
    rest: Vec<T>,
    file: Arc<PageFile>,
    /// Pages that were read back, each with its number.
    cache: RefCell<[(usize, Vec<T>); CACHED_PAGES]>,
}

#[derive(Clone, Debug)]
enum Page<T> {
    InMemory(Vec<T>),
    /// At this offset.
    OnDisk(u64),
}

/// A temporary file that is made by its first write.
#[derive(Debug, Default)]
struct PageFile {
    file: OnceLock<Option<File>>,
    length: AtomicU64,
}

impl PageFile {
    fn append(&self, bytes: &[u8]) -> Option<u64> {
        let file = self.file.get_or_init(|| tempfile::tempfile().ok()).as_ref()?;
        let offset = self.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        file.write_all_at(bytes, offset).ok().map(|()| offset)
    }

    fn read(&self, bytes: &mut [u8], offset: u64) {
        let file = self.file.get().and_then(Option::as_ref).expect("the page was written to it");
        file.read_exact_at(bytes, offset).expect("a temporary file gives back what it took");
    }
}

impl<T: Pod + Default> Paged<T> {
    /// An empty list that shares this one's file, since a process may open only so many.
    pub fn sibling(&self) -> Self {
        Self { file: self.file.clone(), ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.pages.len() * PAGE + self.rest.len()
    }

    pub fn push(&mut self, entry: T) {
        if self.rest.len() == PAGE {
            let full = std::mem::replace(&mut self.rest, Vec::with_capacity(PAGE));
            let write = || self.file.append(cast_slice(&full));
            // If the write fails, as on a full disk, the page stays in memory.
            let offset = (self.pages.len() >= FIRST_PAGES).then(write).flatten();
            self.pages.push((full[0], offset.map_or(Page::InMemory(full), Page::OnDisk)));
        }
        self.rest.push(entry);
    }

    pub fn last_mut(&mut self) -> Option<&mut T> {
        self.rest.last_mut()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<T> {
        (index < self.len()).then(|| self.with_page(index / PAGE, |page| page[index % PAGE]))
    }

    pub fn iter(&self) -> impl Iterator<Item = T> {
        (0..).map_while(|index| self.get(index))
    }

    /// Like `slice::partition_point`. It reads one page at most.
    pub fn partition_point(&self, is_before: impl Fn(&T) -> bool) -> usize {
        let number = match self.rest.first().is_some_and(&is_before) {
            true => self.pages.len(),
            false => self.pages.partition_point(|(first, _)| is_before(first)).saturating_sub(1),
        };
        number * PAGE + self.with_page(number, |page| page.partition_point(is_before))
    }

    #[inline]
    fn with_page<R>(&self, number: usize, read: impl FnOnce(&[T]) -> R) -> R {
        match self.pages.get(number) {
            None => read(&self.rest),
            Some((_, Page::InMemory(page))) => read(page),
            Some(&(_, Page::OnDisk(offset))) => {
                let (cached, page) = &mut self.cache.borrow_mut()[number % CACHED_PAGES];
                // Page 0 is never on disk, so it stands for none.
                if std::mem::replace(cached, number) != number {
                    page.resize(PAGE, T::default());
                    self.file.read(cast_slice_mut(page), offset);
                }
                read(page)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_share_a_file_and_answer_as_slices_do() {
        let mut evens = Paged::<u64>::default();
        let mut odds = evens.sibling();
        let count = 100 * PAGE as u64 + 7;
        for number in 0..count {
            evens.push(2 * number);
            odds.push(2 * number + 1);
        }

        let in_memory = evens.pages.iter().filter(|(_, page)| matches!(page, Page::InMemory(_)));
        assert_eq!(in_memory.count(), FIRST_PAGES);
        assert!(odds.iter().eq((0..count).map(|number| 2 * number + 1)));
        for number in (0..count).rev().step_by(PAGE / 4 - 1).chain([0, PAGE as u64, count]) {
            assert_eq!(evens.partition_point(|&even| even < 2 * number), number as usize);
        }
    }
}
