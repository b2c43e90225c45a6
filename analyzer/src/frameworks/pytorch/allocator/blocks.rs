//! The model's segments, cut into blocks, and the indexes that find a block without a tensor.

use std::collections::BTreeSet;
use std::ops::Index;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct BlockId(u32);

/// A block serves only requests with its own key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct PoolKey {
    pub stream: u64,
    /// The private pool of a graph or of a `MemPool`, or 0.
    pub private: u32,
    pub small: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Used,
    Free,
    /// Addresses of an expandable segment with no memory behind them.
    Unmapped,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    /// Its segment's address. Addresses only break ties, so two segments may overlap.
    pub base: u64,
    pub offset: u64,
    pub size: u64,
    pub state: State,
    pub previous: Option<BlockId>,
    pub next: Option<BlockId>,
    /// The count of searches when it last became free.
    pub idle_since: u64,
    pub pool: usize,
}

impl Block {
    pub fn address(&self) -> u64 {
        self.base.wrapping_add(self.offset)
    }

    pub fn is_whole_segment(&self) -> bool {
        self.previous.is_none() && self.next.is_none()
    }
}

#[derive(Default)]
struct Pool {
    key: PoolKey,
    /// By size, then address.
    free: BTreeSet<(u64, u64, BlockId)>,
    /// By address.
    unmapped: BTreeSet<(u64, BlockId)>,
}

#[derive(Default)]
pub(super) struct Blocks {
    blocks: Vec<Block>,
    vacant: Vec<BlockId>,
    pools: Vec<Pool>,
    pool_numbers: FxHashMap<PoolKey, usize>,
    /// Searches of the ordinary large pools: the clock by which a free block ages.
    pub searches: u64,
}

impl Index<BlockId> for Blocks {
    type Output = Block;

    fn index(&self, id: BlockId) -> &Block {
        &self.blocks[id.0 as usize]
    }
}

impl Blocks {
    pub fn pool(&mut self, key: PoolKey) -> usize {
        *self.pool_numbers.entry(key).or_insert_with(|| {
            self.pools.push(Pool { key, ..Pool::default() });
            self.pools.len() - 1
        })
    }

    pub fn key(&self, pool: usize) -> PoolKey {
        self.pools[pool].key
    }

    /// The pool's free blocks of at least `size`, smallest first.
    pub fn free_from(&self, pool: usize, size: u64) -> impl DoubleEndedIterator<Item = BlockId> {
        self.pools[pool].free.range((size, 0, BlockId(0))..).map(|&(_, _, id)| id)
    }

    /// The free blocks of the chosen pools: large before small, then by stream and size.
    pub fn free_in(&self, chosen: impl Fn(PoolKey) -> bool) -> Vec<BlockId> {
        let mut pools: Vec<_> = self.pools.iter().filter(|pool| chosen(pool.key)).collect();
        pools.sort_by_key(|pool| (pool.key.private, pool.key.small, pool.key.stream));
        pools.iter().flat_map(|pool| &pool.free).map(|&(_, _, id)| id).collect()
    }

    /// The pool's unmapped ranges, lowest first.
    pub fn unmapped(&self, pool: usize) -> impl Iterator<Item = BlockId> {
        self.pools[pool].unmapped.iter().map(|&(_, id)| id)
    }

    pub fn add_segment(&mut self, pool: usize, base: u64, size: u64, state: State) -> BlockId {
        let (previous, next) = (None, None);
        let block = Block { base, offset: 0, size, state, previous, next, idle_since: 0, pool };
        let id = self.store(block);
        self.list(id);
        id
    }

    pub fn remove_segment(&mut self, id: BlockId) {
        self.unlist(id);
        self.vacant.push(id);
    }

    /// Gives `size` bytes, `skip` bytes into a block, a new state. Returns the block that has them
    /// now. Unless it is used, it has been merged with neighbours in the same state.
    pub fn turn(&mut self, mut id: BlockId, skip: u64, size: u64, state: State) -> BlockId {
        self.unlist(id);
        if skip > 0 {
            let front = id;
            id = self.cut(front, skip);
            self.list(front);
        }
        if size < self[id].size {
            let rest = self.cut(id, size);
            self.list(rest);
        }
        self.at(id).state = state;
        if state != State::Used {
            if let Some(next) = self[id].next.filter(|&next| self[next].state == state) {
                self.unlist(next);
                self.absorb(id, next);
            }
            if let Some(previous) = self[id].previous.filter(|&other| self[other].state == state) {
                self.unlist(previous);
                self.absorb(previous, id);
                id = previous;
            }
        }
        self.list(id);
        id
    }

    /// Leaves the block `size` bytes, and returns the rest.
    fn cut(&mut self, id: BlockId, size: u64) -> BlockId {
        let whole = self[id];
        let (offset, previous) = (whole.offset + size, Some(id));
        let rest = self.store(Block { offset, size: whole.size - size, previous, ..whole });
        *self.at(id) = Block { size, next: Some(rest), ..whole };
        if let Some(next) = whole.next {
            self.at(next).previous = Some(rest);
        }
        rest
    }

    fn absorb(&mut self, id: BlockId, following: BlockId) {
        let Block { size, next, .. } = self[following];
        self.at(id).size += size;
        self.at(id).next = next;
        if let Some(next) = next {
            self.at(next).previous = Some(id);
        }
        self.vacant.push(following);
    }

    fn at(&mut self, id: BlockId) -> &mut Block {
        &mut self.blocks[id.0 as usize]
    }

    fn store(&mut self, block: Block) -> BlockId {
        if let Some(id) = self.vacant.pop() {
            *self.at(id) = block;
            return id;
        }
        self.blocks.push(block);
        BlockId(self.blocks.len() as u32 - 1)
    }

    fn list(&mut self, id: BlockId) {
        self.at(id).idle_since = self.searches;
        let block = self[id];
        let pool = &mut self.pools[block.pool];
        match block.state {
            State::Free => pool.free.insert((block.size, block.address(), id)),
            State::Unmapped => pool.unmapped.insert((block.address(), id)),
            State::Used => false,
        };
    }

    fn unlist(&mut self, id: BlockId) {
        let block = self[id];
        let pool = &mut self.pools[block.pool];
        match block.state {
            State::Free => pool.free.remove(&(block.size, block.address(), id)),
            State::Unmapped => pool.unmapped.remove(&(block.address(), id)),
            State::Used => false,
        };
    }
}
