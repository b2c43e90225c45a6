//! Which driver allocations are alive, by the vendors' rules. Each carries a `T` of the caller's.

use std::collections::BTreeMap;

use crate::collections::BlockMap;
use crate::{Address, Alloc, ContextId, Free, Map, Memory, Unmap};

/// Handles and addresses are separate series of numbers, and may collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Space {
    Addresses,
    Registered,
    Arrays,
}

impl Space {
    fn of(kind: Memory) -> Self {
        match kind {
            Memory::Registered => Self::Registered,
            Memory::Array => Self::Arrays,
            _ => Self::Addresses,
        }
    }
}

#[derive(Debug)]
struct Held<T> {
    value: T,
    /// The device and context whose end frees it.
    owner: Option<(u32, ContextId)>,
    /// Opening an import again gives the same address and one more reference.
    references: u32,
}

#[derive(Debug)]
struct Physical<T> {
    value: T,
    handle: Address,
    references: u32,
    mappings: u32,
}

/// What a successful allocation did.
#[derive(Debug, PartialEq)]
pub enum Taken<T> {
    New,
    /// One more reference to an import. The value that was offered comes back.
    Again(T),
    /// The address was still live, so its free was missed. This is the older block.
    Displaced(T),
}

/// What a successful free did.
#[derive(Debug, PartialEq)]
pub enum Released<T> {
    Freed(T),
    /// Another reference or a mapping keeps the memory.
    StillHeld,
    Unknown,
}

#[derive(Debug)]
pub struct EndedMapping<T> {
    pub ptr: Address,
    pub size: u64,
    pub value: T,
    /// Nothing keeps the memory now.
    pub was_last: bool,
}

#[derive(Debug)]
pub struct Ledger<T> {
    held: BlockMap<(Space, Address), Held<T>>,
    /// By a serial number, since a handle may be reused while its memory is still mapped.
    physical: BlockMap<u64, Physical<T>>,
    handles: BlockMap<Address, u64>,
    /// Each mapping's size and serial number.
    mappings: BTreeMap<Address, (u64, u64)>,
    serials: u64,
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Self {
            held: BlockMap::default(),
            physical: BlockMap::default(),
            handles: BlockMap::default(),
            mappings: BTreeMap::new(),
            serials: 0,
        }
    }
}

impl<T> Ledger<T> {
    pub fn allocate(&mut self, alloc: &Alloc, value: T) -> Taken<T> {
        if alloc.kind == Memory::Physical || alloc.mappable {
            // A process that imports its own memory may get the handle that it already has.
            if alloc.kind == Memory::Imported
                && let Some((_, memory)) = self.physical_of(alloc.ptr)
                && memory.references > 0
            {
                memory.references += 1;
                return Taken::Again(value);
            }
            self.serials += 1;
            self.handles.insert(alloc.ptr, self.serials);
            let memory = Physical { value, handle: alloc.ptr, references: 1, mappings: 0 };
            self.physical.insert(self.serials, memory);
            return Taken::New;
        }
        let key = (Space::of(alloc.kind), alloc.ptr);
        if alloc.kind == Memory::Imported
            && let Some(held) = self.held.get_mut(&key)
        {
            held.references += 1;
            return Taken::Again(value);
        }
        let outlives_context =
            matches!(alloc.kind, Memory::Pooled | Memory::Graph) || alloc.stream.is_some();
        let owner = (!outlives_context).then_some((alloc.dev, alloc.ctx));
        let older = self.held.insert(key, Held { value, owner, references: 1 });
        older.map_or(Taken::New, |held| Taken::Displaced(held.value))
    }

    pub fn free(&mut self, free: &Free) -> Released<T> {
        if free.kind == Memory::Physical {
            return self.release(free.ptr);
        }
        let mut key = (Space::of(free.kind), free.ptr);
        // An imported array is destroyed like any other.
        if free.kind == Memory::Array && !self.held.contains_key(&key) {
            key.0 = Space::of(Memory::Imported);
        }
        match self.held.remove(&key) {
            None => Released::Unknown,
            Some(held) if held.references == 1 => Released::Freed(held.value),
            Some(held) => {
                self.held.insert(key, Held { references: held.references - 1, ..held });
                Released::StillHeld
            }
        }
    }

    fn release(&mut self, handle: Address) -> Released<T> {
        let Some((serial, memory)) = self.physical_of(handle) else { return Released::Unknown };
        memory.references = memory.references.saturating_sub(1);
        self.take_if_dead(serial).map_or(Released::StillHeld, Released::Freed)
    }

    pub fn retain(&mut self, handle: Address) {
        if let Some((_, memory)) = self.physical_of(handle) {
            memory.references += 1;
        }
    }

    /// Returns the memory that is now mapped, unless its handle is unknown.
    pub fn map(&mut self, map: &Map) -> Option<&T> {
        let serial = *self.handles.get(&map.handle)?;
        let memory = self.physical.get_mut(&serial)?;
        memory.mappings += 1;
        self.mappings.insert(map.ptr, (map.size, serial));
        Some(&memory.value)
    }

    pub fn unmap(&mut self, unmap: &Unmap) -> Vec<EndedMapping<T>>
    where
        T: Copy,
    {
        let range = unmap.ptr..Address(unmap.ptr.0.saturating_add(unmap.size));
        let ended: Vec<_> = self.mappings.range(range).map(|(&at, &it)| (at, it)).collect();
        let end = |(ptr, (size, serial))| {
            self.mappings.remove(&ptr);
            let memory = self.physical.get_mut(&serial)?;
            memory.mappings -= 1;
            let value = memory.value;
            Some(EndedMapping { ptr, size, value, was_last: self.take_if_dead(serial).is_some() })
        };
        ended.into_iter().filter_map(end).collect()
    }

    /// Returns the blocks that went with the context, in address order.
    pub fn end_context(&mut self, dev: u32, ctx: ContextId) -> Vec<T> {
        let owned = self.held.iter().filter(|(_, held)| held.owner == Some((dev, ctx)));
        let mut ended: Vec<_> = owned.map(|(key, _)| *key).collect();
        ended.sort_by_key(|(_, address)| *address);
        ended.iter().filter_map(|key| Some(self.held.remove(key)?.value)).collect()
    }

    /// The live block that has this address, or this handle if `kind` is an array or physical.
    pub fn get(&self, kind: Memory, ptr: Address) -> Option<&T> {
        match kind {
            Memory::Physical => Some(&self.physical.get(self.handles.get(&ptr)?)?.value),
            _ => Some(&self.held.get(&(Space::of(kind), ptr))?.value),
        }
    }

    fn physical_of(&mut self, handle: Address) -> Option<(u64, &mut Physical<T>)> {
        let serial = *self.handles.get(&handle)?;
        Some((serial, self.physical.get_mut(&serial)?))
    }

    fn take_if_dead(&mut self, serial: u64) -> Option<T> {
        self.physical.get(&serial).filter(|memory| memory.references + memory.mappings == 0)?;
        let memory = self.physical.remove(&serial)?;
        if self.handles.get(&memory.handle) == Some(&serial) {
            self.handles.remove(&memory.handle);
        }
        Some(memory.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alloc(kind: Memory, ptr: u64) -> Alloc {
        Alloc { kind, ptr: Address(ptr), size: 4096, ..Default::default() }
    }

    fn free(kind: Memory, ptr: u64) -> Free {
        Free { kind, ptr: Address(ptr), ..Default::default() }
    }

    #[test]
    fn physical_memory_lives_until_its_last_handle_and_mapping_are_gone() {
        let mut ledger = Ledger::default();
        ledger.allocate(&alloc(Memory::Physical, 7), "first");
        for ptr in [0x1000, 0x2000] {
            let map = Map { ptr: Address(ptr), size: 4096, handle: Address(7), t: 0, dur: 0 };
            assert_eq!(ledger.map(&map), Some(&"first"));
        }
        assert_eq!(ledger.free(&free(Memory::Physical, 7)), Released::StillHeld);
        ledger.allocate(&alloc(Memory::Physical, 7), "reuses the handle");

        let ended = ledger.unmap(&Unmap { ptr: Address(0x1000), size: 8192, t: 0, dur: 0 });

        let ended: Vec<_> = ended.iter().map(|it| (it.ptr.0, it.value, it.was_last)).collect();
        assert_eq!(ended, [(0x1000, "first", false), (0x2000, "first", true)]);
        assert_eq!(ledger.free(&free(Memory::Physical, 7)), Released::Freed("reuses the handle"));
    }

    #[test]
    fn a_context_takes_its_plain_memory_and_leaves_the_rest() {
        let mut ledger = Ledger::default();
        ledger.allocate(&alloc(Memory::Device, 1), "plain");
        ledger.allocate(&alloc(Memory::Pinned, 2), "pinned");
        ledger.allocate(&alloc(Memory::Pooled, 3), "pooled");
        ledger.allocate(&alloc(Memory::Physical, 4), "physical");
        ledger.allocate(&Alloc { ctx: ContextId(1), ..alloc(Memory::Device, 5) }, "other context");

        assert_eq!(ledger.end_context(0, ContextId::NONE), ["plain", "pinned"]);
        assert_eq!(ledger.free(&free(Memory::Device, 3)), Released::Freed("pooled"));
    }

    #[test]
    fn an_imported_handle_is_mapped_and_released_like_physical_memory() {
        let mut ledger = Ledger::default();
        ledger.allocate(&Alloc { mappable: true, ..alloc(Memory::Imported, 7) }, "theirs");
        let map = Map { ptr: Address(0x1000), size: 4096, handle: Address(7), t: 0, dur: 0 };
        assert_eq!(ledger.map(&map), Some(&"theirs"));
        assert_eq!(ledger.free(&free(Memory::Physical, 7)), Released::StillHeld);
    }

    #[test]
    fn an_import_counts_references() {
        let mut ledger = Ledger::default();
        assert_eq!(ledger.allocate(&alloc(Memory::Imported, 1), 1), Taken::New);
        assert_eq!(ledger.allocate(&alloc(Memory::Imported, 1), 2), Taken::Again(2));
        assert_eq!(ledger.free(&free(Memory::Imported, 1)), Released::StillHeld);
        assert_eq!(ledger.free(&free(Memory::Imported, 1)), Released::Freed(1));
        assert_eq!(ledger.free(&free(Memory::Imported, 1)), Released::Unknown);
    }
}
