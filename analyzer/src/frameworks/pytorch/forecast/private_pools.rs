//! Works out which segments are in the private pool of a graph or of a `MemPool`.
//!
//! No call that can be hooked says so. But a segment has one pool for life, and so does a capture or,
//! nearly always, a stack. And a request that takes a new segment though an old one has room for it
//! shows that the two are in different pools.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use memtrace_format::StackId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::recorded_conf;
use crate::frameworks::pytorch::allocator::{SMALL_BLOCK, Settings};
use crate::measure::pools::{Deferrals, DevicePool, PoolWatch};
use crate::replay::{Block, Flag, Observer, Topics, Trace};
use crate::symbols::Marks;

/// If the evidence asks for more `MemPool`s, something else keeps those blocks from serving.
const MOST_MEM_POOLS: u32 = 8;
/// A new segment is compared with this many old ones.
const MOST_COMPARED: usize = 256;

pub(super) struct PrivatePools {
    captures: Vec<u64>,
    /// The number of each that is in one, from 1.
    numbers: FxHashMap<Member, u32>,
    /// The live segments that are in one: for each address, the end and the pool.
    segments: BTreeMap<u64, (u64, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Member {
    /// By its place among the captures, from 1.
    Capture(usize),
    /// What `torch.compile`'s graph trees allocate outside their captures.
    GraphTrees,
    Stack(StackId),
    /// By its birth.
    Segment(u64),
}

impl PrivatePools {
    pub fn find(trace: &Trace, pool: DevicePool, watch: &PoolWatch) -> Result<Self> {
        let (captures, deferrals) = (watch.events.captures.clone(), &watch.events.deferrals);
        let settings = Settings::recorded(&recorded_conf(trace)).unwrap_or_default();
        let (segments, newest, links, apart, known) = Default::default();
        let mut evidence = Evidence {
            pool,
            settings,
            captures: &captures,
            deferrals,
            segments,
            newest,
            links,
            apart,
            known,
        };
        trace.visit_lifetimes(&mut [&mut evidence])?;
        let Evidence { links, apart, .. } = evidence;
        let numbers = number(&links, &apart).or_else(|| number(&links, &[])).unwrap_or_default();
        Ok(Self { captures, numbers, segments: BTreeMap::new() })
    }

    pub fn add_segment(&mut self, segment: &Block) {
        let pool = self.numbers.get(&Member::Segment(segment.born.seq));
        if let Some((at, &pool)) = segment.address().zip(pool) {
            self.segments.insert(at.0, (at.0.saturating_add(segment.size), pool));
        }
    }

    /// Returns its pool, or 0.
    pub fn remove_segment(&mut self, segment: &Block) -> u32 {
        segment.address().and_then(|at| self.segments.remove(&at.0)).map_or(0, |(_, pool)| pool)
    }

    pub fn of_tensor(&self, tensor: &Block) -> u32 {
        if tensor.has(Flag::BornInCapture) {
            return self.of_capture_at(tensor.born.seq);
        }
        let below = self.segments.range(..=tensor.ptr().0).next_back();
        below.filter(|(_, (end, _))| tensor.ptr().0 < *end).map_or(0, |(_, &(_, pool))| pool)
    }

    pub fn of_capture_at(&self, seq: u64) -> u32 {
        let capture = Member::Capture(self.captures.partition_point(|&start| start <= seq));
        self.numbers.get(&capture).copied().unwrap_or(u32::MAX)
    }
}

struct Segment {
    born: u64,
    size: u64,
    free_bytes: u64,
    /// The stream of its tensors, and whether they are small.
    serves: Option<(u64, bool)>,
    /// Their sizes, by offset.
    tensors: BTreeMap<u64, u64>,
    /// Some freed block of it waited for another stream.
    has_waited: bool,
}

impl Segment {
    fn gaps(&self) -> impl Iterator<Item = u64> {
        let ends =
            [0].into_iter().chain(self.tensors.iter().map(|(at, size)| at.saturating_add(*size)));
        let starts = self.tensors.keys().copied().chain([self.size]);
        starts.zip(ends).map(|(start, end)| start.saturating_sub(end))
    }
}

struct Evidence<'a> {
    pool: DevicePool,
    settings: Settings,
    captures: &'a [u64],
    deferrals: &'a Deferrals,
    /// The live ones, by address.
    segments: BTreeMap<u64, Segment>,
    /// The birth of the one that was taken since the last tensor.
    newest: Option<u64>,
    /// What asked, and the segment that it got.
    links: BTreeSet<(Member, Member)>,
    /// Pairs of segments in different pools.
    apart: Vec<(Member, Member)>,
    known: FxHashSet<(StackId, usize, u64)>,
}

impl Evidence<'_> {
    fn segment_of(&mut self, tensor: &Block) -> Option<(u64, &mut Segment)> {
        let (start, segment) = self.segments.range_mut(..=tensor.ptr().0).next_back()?;
        Some((tensor.ptr().0 - start, segment)).filter(|(offset, it)| *offset < it.size)
    }

    fn add_tensor(&mut self, tensor: &Block, trace: &Trace) {
        let size = self.settings.round(tensor.requested);
        let (serves, newest) = (Some((tensor.stream().0, size <= SMALL_BLOCK)), self.newest.take());
        let Some((offset, segment)) = self.segment_of(tensor) else { return };
        (segment.serves, segment.free_bytes) =
            (serves, segment.free_bytes.saturating_sub(tensor.size));
        segment.tensors.insert(offset, tensor.size);
        let (born, stack) = (segment.born, tensor.stack());

        let is_captured = tensor.has(Flag::BornInCapture);
        let begun = self.captures.partition_point(|&at| is_captured && at <= tensor.born.seq);
        if self.known.insert((stack, begun, born)) {
            let asker = match () {
                _ if is_captured => Member::Capture(begun),
                _ if trace.stacks.has_mark(stack, Marks::GRAPH_POOL) => Member::GraphTrees,
                _ => Member::Stack(stack),
            };
            self.links.insert((asker, Member::Segment(born)));
        }
        // Before the stretch, freed tensors are unknown. An expandable segment has no fixed room.
        if newest == Some(born) && tensor.born > trace.start && !self.settings.expandable {
            let others = self.segments.values().filter(|it| it.born != born && it.serves == serves);
            let roomy = others.filter(|it| it.free_bytes >= size && !it.has_waited);
            let fits = |gap| gap >= size && self.settings.may_serve(gap, size);
            let skipped = roomy.take(MOST_COMPARED).filter(|it| it.gaps().any(fits));
            self.apart.extend(skipped.map(|it| (Member::Segment(born), Member::Segment(it.born))));
        }
    }
}

impl Observer for Evidence<'_> {
    fn topics(&self) -> Topics {
        Topics::LIFETIMES
    }

    fn on_alloc(&mut self, block: &Block, trace: &Trace) {
        let Some(at) = block.address().filter(|_| DevicePool::of(block) == self.pool) else {
            return;
        };
        if block.has(Flag::Segment) {
            let (born, size, tensors) = (block.born.seq, block.size, BTreeMap::new());
            let new =
                Segment { born, size, free_bytes: size, serves: None, tensors, has_waited: false };
            self.segments.insert(at.0, new);
            self.newest = Some(born);
        } else if block.has(Flag::Tensor) {
            self.add_tensor(block, trace);
        }
    }

    fn on_free(&mut self, block: &Block, _: &Trace) {
        let Some(at) = block.address().filter(|_| DevicePool::of(block) == self.pool) else {
            return;
        };
        let waits = self.deferrals.held_until(block).is_some();
        if block.has(Flag::Segment) {
            self.segments.remove(&at.0);
        } else if let Some((offset, segment)) = self.segment_of(block) {
            let size = segment.tensors.remove(&offset).unwrap_or(0);
            segment.free_bytes = segment.free_bytes.saturating_add(size);
            segment.has_waited |= waits;
        }
    }
}

/// Members that are in one pool, each set known by its first member.
#[derive(Default)]
struct Sets {
    parents: FxHashMap<Member, Member>,
    /// For each set, segments that are not in its pool.
    foes: FxHashMap<Member, Vec<Member>>,
}

impl Sets {
    fn first(&self, member: Member) -> Member {
        std::iter::successors(Some(member), |it| self.parents.get(it).copied())
            .last()
            .unwrap_or(member)
    }

    fn foes_of(&self, set: Member) -> impl Iterator<Item = Member> {
        self.foes.get(&set).into_iter().flatten().map(|&foe| self.first(foe))
    }

    fn join(&mut self, a: Member, b: Member) {
        let (first, other) = (a.min(b), a.max(b));
        if first != other {
            self.parents.insert(other, first);
            let foes = self.foes.remove(&other).unwrap_or_default();
            self.foes.entry(first).or_default().extend(foes);
        }
    }
}

/// `None` if it would take too many pools to keep those apart.
fn number(
    links: &BTreeSet<(Member, Member)>,
    apart: &[(Member, Member)],
) -> Option<FxHashMap<Member, u32>> {
    let is_graphs = |set: Member| set <= Member::GraphTrees;
    let mut sets = Sets::default();
    for (a, b) in apart.iter().flat_map(|&(a, b)| [(a, b), (b, a)]) {
        sets.foes.entry(a).or_default().push(b);
    }
    // The surest come first.
    for &(asker, segment) in links {
        let (a, b) = (sets.first(asker), sets.first(segment));
        let may_join = match asker {
            Member::Capture(_) => true,
            Member::Stack(_) if is_graphs(b) => false,
            _ => a != b && sets.foes_of(b).all(|foe| foe != a),
        };
        if may_join {
            sets.join(a, b);
        }
    }
    let mut members: Vec<_> = links.iter().flat_map(|&(asker, segment)| [asker, segment]).collect();
    members.retain(|member| !matches!(member, Member::Stack(_)));
    members.sort_unstable();
    members.dedup();
    let (mut of_sets, mut numbers) = (FxHashMap::default(), FxHashMap::default());
    for member in members {
        let set = sets.first(member);
        if !of_sets.contains_key(&set) {
            let taken: FxHashSet<_> =
                sets.foes_of(set).filter_map(|foe| of_sets.get(&foe).copied()).collect();
            let number = match is_graphs(set) {
                true => MOST_MEM_POOLS + 1 + of_sets.len() as u32,
                false => (0..=MOST_MEM_POOLS).find(|number| !taken.contains(number))?,
            };
            of_sets.insert(set, number);
        }
        numbers.extend(Some((member, of_sets[&set])).filter(|(_, number)| *number > 0));
    }
    Some(numbers)
}
