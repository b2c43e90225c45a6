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
use super::names::short_name;
use super::stacks::Stacks;

/// Enough for a static runtime, a wrapper and a wrapper of that. With no limit, every path through
/// a stripped program would be a site, and a leak would be split until it could not be seen.
const MOST_PARTINGS: usize = 3;

/// How far outwards a site is sought.
const MOST_FRAMES: usize = 16;

/// A function whose name has one of these words and otherwise only `GENERIC_WORDS` is a wrapper.
const ALLOCATING_WORDS: &[&str] =
    &["alloc", "malloc", "xmalloc", "calloc", "allocate", "allocator"];
const GENERIC_WORDS: &[&str] = &[
    "my", "gpu", "device", "dev", "cuda", "cu", "hip", "host", "pinned", "managed", "async", "mem",
    "memory", "bytes", "raw", "checked", "check", "safe", "try", "do", "or", "die", "impl",
    "wrapper", "helper", "internal", "detail", "zeroed", "zeros", "aligned",
];

/// What makes two frames the same place. A line that was compiled twice is one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Spot<'a> {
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

/// What the stacks show a named function to do.
#[derive(Default)]
struct Function<'a> {
    /// Where it allocates, or calls something that does.
    spots: FxHashSet<Spot<'a>>,
    /// It launches, copies or frees too.
    does_more: bool,
    is_generic: bool,
}

struct Search<'a> {
    functions: FxHashMap<&'a Arc<str>, Function<'a>>,
    sites: FxHashMap<StackId, &'a Frame>,
}

/// The site of each of `native`: allocating stacks whose first frame outside the libraries is native.
pub(super) fn sites<'a>(stacks: &'a Stacks, native: &[StackId]) -> FxHashMap<StackId, &'a Frame> {
    let frames = |stack| stacks.outside_libraries(stack).take(MOST_FRAMES);
    let path = |&stack: &StackId| Path { stack, frames: frames(stack).collect() };
    let paths: Vec<_> = native.iter().map(path).collect();
    let mut search = Search { functions: FxHashMap::default(), sites: FxHashMap::default() };
    for frame in paths.iter().flat_map(|path| &path.frames) {
        if let Some(name) = &frame.function {
            let new = || Function { is_generic: is_generic(name), ..Function::default() };
            search.functions.entry(name).or_insert_with(new).spots.insert(Spot::of(frame));
        }
    }
    if !search.functions.is_empty() {
        let allocating: FxHashSet<_> = native.iter().collect();
        for frame in stacks.ids().filter(|id| !allocating.contains(id)).flat_map(frames) {
            let function = frame.function.as_ref().and_then(|name| search.functions.get_mut(name));
            function.into_iter().for_each(|function| function.does_more = true);
        }
    }
    search.split(paths.iter().collect(), 0, MOST_PARTINGS);
    search.sites
}

impl<'a> Search<'a> {
    /// Settles paths that may differ at `depth`, and are the same inside it.
    fn split(&mut self, paths: Vec<&Path<'a>>, depth: usize, partings: usize) {
        for (spot, group) in
            group_by(paths, |path| path.frames.get(depth).map(|&frame| Spot::of(frame)))
        {
            match spot {
                Some(_) => self.follow(group, depth, partings),
                None => self.settle(&group, depth.saturating_sub(1)),
            }
        }
    }

    /// Settles paths that are the same up to and including `depth`.
    fn follow(&mut self, paths: Vec<&Path<'a>>, depth: usize, partings: usize) {
        let frames = &paths[0].frames;
        if self.function(frames[depth]).is_some_and(|function| function.is_generic) {
            return self.split(paths, depth + 1, partings);
        }
        let spot = |path: &Path<'a>, at: usize| path.frames.get(at).map(|&frame| Spot::of(frame));
        let part_at = |&at: &usize| paths.iter().any(|path| spot(path, at) != spot(paths[0], at));
        let parting = (depth + 1..frames.len()).find(part_at).filter(|&at| {
            let caller = |path: &Path<'a>| path.frames.get(at).map(|frame| &frame.function);
            let has_many_callers = paths.iter().any(|path| caller(path) != caller(paths[0]));
            let recurses = |path: &&Path<'a>| spot(path, at) == spot(path, at - 1);
            // Only the function that the callers share is excused from doing nothing else.
            let wraps = |inner| self.may_wrap(frames[inner], has_many_callers && at == depth + 1);
            partings > 0 && (depth..at).all(wraps) && !paths.iter().any(recurses)
        });
        match parting {
            Some(at) => self.split(paths, at, partings - 1),
            None => self.settle(&paths, depth),
        }
    }

    fn may_wrap(&self, frame: &Frame, has_many_callers: bool) -> bool {
        let only_allocates = |function: &Function| {
            function.is_generic
                || function.spots.len() == 1 && (has_many_callers || !function.does_more)
        };
        frame.language == Language::Native && self.function(frame).is_none_or(only_allocates)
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

/// `my_alloc` and `DeviceAllocator::allocate` say nothing of what the memory is for.
fn is_generic(function: &str) -> bool {
    let name = short_name(function);
    let name = name.rsplit("::").next().unwrap_or_default();
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        if letter.is_uppercase() && before.is_lowercase() {
            spaced.push('_');
        }
        spaced.push(letter.to_ascii_lowercase());
    }
    let mut words = spaced.split('_').filter(|word| !word.is_empty());
    name.starts_with("operator new")
        || words.clone().any(|word| ALLOCATING_WORDS.contains(&word))
            && words.all(|word| ALLOCATING_WORDS.contains(&word) || GENERIC_WORDS.contains(&word))
}
