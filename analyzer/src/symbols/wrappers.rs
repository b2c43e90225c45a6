//! Sees through native functions that only allocate on behalf of their callers.
//!
//! Stacks that share their innermost frames are followed outwards to where they part. If all the
//! frames up to there may be wrappers, each caller is a site. Stacks that never part have one
//! caller, and are left where they are.

use std::hash::Hash;
use std::sync::Arc;

use memtrace_format::StackId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::frame::{Frame, Language};
use super::purpose::Purpose;
use super::stacks::Stacks;

/// Enough for a static runtime, a wrapper and a wrapper of that. With no limit, every path through
/// a stripped program would be a site, and a leak would be split until it could not be seen.
const MOST_PARTINGS: usize = 3;

/// A nameless function that reaches the GPU from this many places is more than a wrapper, which may
/// allocate and then clear or retry.
const BUSY: usize = 3;

/// This many evenly spaced calls are one call in a loop that the compiler unrolled.
const UNROLLED: usize = 8;

/// How far outwards a site is sought.
const MOST_FRAMES: usize = 16;

/// What makes two frames the same place. A source line that was compiled twice is one place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Spot<'a> {
    Line(&'a str, u32),
    Address(Option<&'a str>, Option<u64>, Option<&'a str>),
}

impl<'a> Spot<'a> {
    pub fn of(frame: &'a Frame) -> Self {
        match (frame.file.as_deref(), frame.line) {
            (Some(file), Some(line)) => Self::Line(file, line),
            (file, _) => Self::Address(
                frame.module.as_deref().or(file),
                frame.offset,
                frame.function.as_deref(),
            ),
        }
    }
}

/// A stack's frames outside the libraries, innermost first.
struct Path<'a> {
    stack: StackId,
    frames: Vec<&'a Frame>,
}

impl<'a> Path<'a> {
    fn spot(&self, depth: usize) -> Option<Spot<'a>> {
        self.frames.get(depth).map(|&frame| Spot::of(frame))
    }
}

/// What the stacks show a named function to do.
#[derive(Default)]
struct Function<'a> {
    /// Where it allocates, or calls something that does.
    spots: FxHashSet<Spot<'a>>,
    /// It launches, copies or frees too.
    does_more: bool,
    purpose: Purpose,
}

#[derive(Default)]
struct Search<'a> {
    functions: FxHashMap<&'a Arc<str>, Function<'a>>,
    /// For a call to a function with no name, the places in it that any stack goes through.
    callees: FxHashMap<Spot<'a>, FxHashSet<Spot<'a>>>,
    sites: FxHashMap<StackId, &'a Frame>,
}

/// The site of each of `native`: allocating stacks whose first frame outside the libraries is
/// native.
pub(super) fn sites<'a>(stacks: &'a Stacks, native: &[StackId]) -> FxHashMap<StackId, &'a Frame> {
    let frames = |stack| stacks.outside_libraries(stack).take(MOST_FRAMES);
    let path = |&stack: &StackId| Path { stack, frames: frames(stack).collect() };
    let paths: Vec<_> = native.iter().map(path).collect();
    let mut search = Search::default();
    for frame in paths.iter().flat_map(|path| &path.frames) {
        if let Some(name) = &frame.function {
            let new = || Function { purpose: Purpose::of(name), ..Function::default() };
            search.functions.entry(name).or_insert_with(new).spots.insert(Spot::of(frame));
        }
    }
    let allocating: FxHashSet<_> = native.iter().collect();
    for id in stacks.ids().filter(|_| !native.is_empty()) {
        search.observe(&frames(id).collect::<Vec<_>>(), allocating.contains(&id));
    }
    search.split(paths.iter().collect(), 0, MOST_PARTINGS);
    search.sites
}

impl<'a> Search<'a> {
    fn observe(&mut self, frames: &[&'a Frame], allocates: bool) {
        for (at, frame) in frames.iter().enumerate() {
            match (&frame.function, frames.get(at + 1)) {
                (Some(name), _) if !allocates => {
                    self.functions.get_mut(name).into_iter().for_each(|it| it.does_more = true);
                }
                (None, Some(caller)) => {
                    self.callees.entry(Spot::of(caller)).or_default().insert(Spot::of(frame));
                }
                _ => {}
            }
        }
    }

    /// Chooses the sites of paths that may differ at `depth`, and share the frames inside it.
    fn split(&mut self, paths: Vec<&Path<'a>>, depth: usize, partings: usize) {
        let mut groups = group_by(paths, |path| path.spot(depth));
        if let Some(ended) = groups.remove(&None) {
            self.settle(&ended, depth.saturating_sub(1));
        }
        let calls = groups.values().map(|group| group[0].frames[depth]).collect();
        for turns in unrolled_loops(calls) {
            let paths = turns.iter().filter_map(|&turn| groups.remove(&Some(Spot::of(turn))));
            self.sites.extend(paths.flatten().map(|path| (path.stack, turns[0])));
        }
        groups.into_values().for_each(|group| self.follow(group, depth, partings));
    }

    /// Chooses the sites of paths that are the same up to and including `depth`.
    fn follow(&mut self, paths: Vec<&Path<'a>>, depth: usize, partings: usize) {
        let frames = &paths[0].frames;
        let is_wrapper_by_name = |function: &Function| match function.purpose {
            Purpose::Generic => true,
            Purpose::Container => function.spots.len() == 1,
            Purpose::Maker | Purpose::Other => false,
        };
        if self.function(frames[depth]).is_some_and(is_wrapper_by_name) {
            return self.split(paths, depth + 1, partings);
        }
        let part_at = |&at: &usize| paths.iter().any(|path| path.spot(at) != paths[0].spot(at));
        let parting = (depth + 1..frames.len()).find(part_at).filter(|&at| {
            let caller = |path: &Path<'a>| path.frames.get(at).map(|frame| &frame.function);
            let has_many_callers = paths.iter().any(|path| caller(path) != caller(paths[0]));
            let recurses = |path: &&Path<'a>| path.spot(at) == path.spot(at - 1);
            // A function that also launches, copies or frees may be a wrapper only if several
            // functions call it directly.
            let wraps = |inner| self.may_wrap(&paths, inner, has_many_callers && at == depth + 1);
            partings > 0 && (depth..at).all(wraps) && !paths.iter().any(recurses)
        });
        match parting {
            Some(at) => self.split(paths, at, partings - 1),
            None => self.settle(&paths, depth),
        }
    }

    /// Whether the frame at `depth`, which the paths share, may be a wrapper.
    fn may_wrap(&self, paths: &[&Path<'a>], depth: usize, has_many_callers: bool) -> bool {
        let frame = paths[0].frames[depth];
        let Some(function) = self.function(frame) else {
            let places = |path: &Path<'a>| Some(self.callees.get(&path.spot(depth + 1)?)?.len());
            let is_busy = paths.iter().all(|path| places(path) >= Some(BUSY));
            return frame.language == Language::Native && !is_busy;
        };
        match function.purpose {
            Purpose::Generic => true,
            Purpose::Container | Purpose::Maker => function.spots.len() == 1,
            Purpose::Other => {
                function.spots.len() == 1 && (has_many_callers || !function.does_more)
            }
        }
    }

    fn function(&self, frame: &Frame) -> Option<&Function<'a>> {
        let name = frame.function.as_ref().filter(|_| frame.language == Language::Native)?;
        self.functions.get(name)
    }

    fn settle(&mut self, paths: &[&Path<'a>], depth: usize) {
        let site = |path: &&Path<'a>| Some((path.stack, *path.frames.get(depth)?));
        self.sites.extend(paths.iter().filter_map(site));
    }
}

fn group_by<T, K: Eq + Hash>(items: Vec<T>, key: impl Fn(&T) -> K) -> FxHashMap<K, Vec<T>> {
    let mut groups = FxHashMap::<K, Vec<T>>::default();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}

/// The calls of each loop among these. Where there are lines, its calls are one spot already.
fn unrolled_loops(mut calls: Vec<&Frame>) -> Vec<Vec<&Frame>> {
    calls.retain(|call| call.line.is_none() && call.offset.is_some());
    calls.sort_by_key(|call| (&call.module, call.offset));
    let mut loops = Vec::new();
    // A turn may have several calls, which then alternate.
    for calls_in_turn in 1..=4 {
        let mut taken = FxHashSet::default();
        for first in 0..calls_in_turn {
            let series: Vec<_> = calls.iter().copied().skip(first).step_by(calls_in_turn).collect();
            let gap = |&(a, b): &(&Frame, &Frame)| {
                let is_one_function = (&a.module, &a.function) == (&b.module, &b.function);
                is_one_function.then_some(b.offset?.wrapping_sub(a.offset?))
            };
            let pairs: Vec<_> =
                series.iter().copied().zip(series.iter().copied().skip(1)).collect();
            for run in pairs.chunk_by(|a, b| gap(a).is_some() && gap(a) == gap(b)) {
                if run.len() + 1 >= UNROLLED {
                    let turns: Vec<_> =
                        [run[0].0].into_iter().chain(run.iter().map(|pair| pair.1)).collect();
                    taken.extend(turns.iter().map(|&turn| Spot::of(turn)));
                    loops.push(turns);
                }
            }
        }
        calls.retain(|call| !taken.contains(&Spot::of(call)));
    }
    loops
}
