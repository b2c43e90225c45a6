//! The lists that objects are in: the order of loading, and the order in which names are sought.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::layout::{Layout, first_map};
use super::memory::Memory;
use super::object::Object;
use crate::host;

/// How often a list is read afresh when another thread has changed it meanwhile.
const ATTEMPTS: usize = 50;
/// More than any process has. It bounds the reading of a list that has just been freed.
const MOST_OBJECTS: usize = 1 << 16;
const MOST_LISTS: usize = 1 << 12;

impl Object {
    pub(crate) fn program(memory: Memory) -> Option<Self> {
        Self::with_handle(memory, first_map())
    }

    pub(crate) fn shim(memory: Memory) -> Option<Self> {
        static MAP: AtomicUsize = AtomicUsize::new(0);
        if MAP.load(Relaxed) == 0 {
            let is_shim = |object: &Self| object.is_shim().then_some(object.map);
            MAP.store(Self::program(memory)?.find_onwards(is_shim)?, Relaxed);
        }
        Self::with_handle(memory, MAP.load(Relaxed))
    }

    /// Those whose file's name starts with `prefix`, in the order of loading.
    pub(crate) fn with_file_name(memory: Memory, prefix: &str) -> Vec<Self> {
        let mut found = Vec::<Self>::new();
        let add = |object: &Self| {
            if object.has_file_name_prefix(prefix) && found.iter().all(|it| it.map != object.map) {
                found.push(*object);
            }
            None::<()>
        };
        Self::program(memory).map(|program| program.find_onwards(add));
        found
    }

    pub(crate) fn is_program(&self) -> bool {
        self.map == first_map()
    }

    pub(crate) fn is_shim(&self) -> bool {
        unsafe extern "C" {
            /// The linker's name for this binary's own dynamic section.
            static _DYNAMIC: u8;
        }
        self.link.dynamic == (&raw const _DYNAMIC).addr()
    }

    /// Whether the loader still has it in its list.
    pub(crate) fn is_loaded(&self) -> bool {
        let before = Self::with_handle(self.memory, self.link.previous);
        self.is_program() || before.is_some_and(|before| before.link.next == self.map)
    }

    /// The first answer that `visit` gives for this object or one that was loaded later. It may see
    /// an object twice. Never allocates.
    pub(crate) fn find_onwards<R>(&self, mut visit: impl FnMut(&Self) -> Option<R>) -> Option<R> {
        for attempts_left in (0..ATTEMPTS).rev() {
            let mut object = Self::with_handle(self.memory, self.map)?;
            for _ in 0..MOST_OBJECTS {
                let answer = visit(&object);
                if answer.is_some() || object.link.next == 0 {
                    return answer;
                }
                // A child that was forked during an unload keeps a broken link for good.
                let follows = |next: &Self| next.link.previous == object.map || attempts_left == 0;
                match Self::with_handle(self.memory, object.link.next).filter(follows) {
                    Some(next) => object = next,
                    None => break,
                }
            }
            host::pause();
        }
        None
    }

    /// The object that holds `address`. Never allocates.
    pub(crate) fn at(memory: Memory, address: usize) -> Option<Self> {
        /// The last answer for each of a few MiB of addresses, since a search reads every object.
        static RECENT: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];
        let recent = &RECENT[(address >> 20) % RECENT.len()];
        let holds = |object: &Self| object.segment(address).map(|_| *object);
        // That object may be gone, so only a checked read may look.
        let known = memory.is_checked().then(|| Self::with_handle(memory, recent.load(Relaxed)));
        known.flatten().filter(Self::is_loaded).as_ref().and_then(holds).or_else(|| {
            // Code nearly always lies before the dynamic section, which spares reading headers.
            let is_likely = |it: &Self| (it.link.bias..it.link.dynamic).contains(&address);
            let program = Self::program(memory)?;
            let found = program.find_onwards(|object| is_likely(object).then(|| holds(object))?);
            found
                .or_else(|| program.find_onwards(holds))
                .inspect(|it| recent.store(it.map, Relaxed))
        })
    }

    /// The objects in which the loader seeks this one's references, in its order. It starts with
    /// the program, unless the object was opened with `RTLD_DEEPBIND` or `dlmopen`.
    pub(crate) fn scope(&self) -> Vec<Self> {
        self.settled(|layout| {
            let lists = self.memory.items::<usize>(self.memory.read(self.map + layout.scope)?);
            let lists = lists.take(MOST_LISTS).take_while(|&list| list != 0);
            Some(lists.filter_map(|list| self.members(list)).flatten().collect())
        })
    }

    /// The object and all that it needs, if it was itself opened by `dlopen`.
    pub(crate) fn dependencies(&self) -> Vec<Self> {
        let members = self.settled(|layout| {
            Some(self.members(self.memory.read(self.map + layout.dependencies)?)?.collect())
        });
        if members.first().is_some_and(|first| first.map == self.map) { members } else { vec![] }
    }

    /// The maps in a `struct r_scope_elem`, which is an array and a count.
    fn members(&self, list: usize) -> Option<impl Iterator<Item = usize>> {
        let count: u32 = self.memory.read(list.checked_add(size_of::<usize>())?)?;
        Some(self.memory.items(self.memory.read(list)?).take(MOST_OBJECTS.min(count as usize)))
    }

    /// Reads a list until it is the same twice, since another thread may be moving it.
    fn settled(&self, read: impl Fn(Layout) -> Option<Vec<usize>>) -> Vec<Self> {
        let read = || Layout::get().and_then(&read).unwrap_or_default();
        let mut maps = read();
        for _ in 0..ATTEMPTS {
            if std::mem::replace(&mut maps, read()) == maps {
                break;
            }
        }
        maps.into_iter().filter_map(|map| Self::with_handle(self.memory, map)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::{CStr, c_int, c_void};

    use super::*;

    /// Each object's bias, path and number of headers, as glibc itself gives them.
    fn by_glibc() -> Vec<(usize, Vec<u8>, usize)> {
        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            to: *mut c_void,
        ) -> c_int {
            // SAFETY: the loader passes a valid `info`, and `to` is the list below.
            unsafe {
                let path = CStr::from_ptr((*info).dlpi_name).to_bytes().to_vec();
                let row = ((*info).dlpi_addr as usize, path, usize::from((*info).dlpi_phnum));
                (*to.cast::<Vec<_>>()).push(row);
            }
            0
        }
        let mut all = Vec::new();
        // SAFETY: the list outlives the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
        all
    }

    #[test]
    fn the_list_is_the_one_that_glibc_gives() {
        let mut all = Vec::new();
        Object::program(Memory::checked()).unwrap().find_onwards(|object| {
            all.push((object.bias(), object.path(), object.headers().count()));
            None::<()>
        });
        assert!(all.len() > 2);
        assert_eq!(all, by_glibc());
    }

    #[test]
    fn a_name_leads_to_what_the_loader_bound() {
        let (memory, bound) = (Memory::checked(), libc::getpid as *const () as usize);
        let scope = Object::program(memory).unwrap().scope();
        assert!(scope[0].is_program());
        assert_eq!(scope.iter().find_map(|object| object.function(c"getpid")), Some(bound));
        assert!(Object::at(memory, bound).unwrap().has_file_name_prefix("libc.so"));
        assert!(Object::at(memory, (&raw const bound).addr()).is_none());
    }
}
