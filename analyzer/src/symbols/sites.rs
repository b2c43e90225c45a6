//! Groups allocating stacks by the place in the program that asked.

use std::sync::Arc;

use memtrace_format::StackId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::frame::{Frame, Language, Origin, file_name};
use super::origin::Role;
use super::rules::Marks;
use super::stacks::Stacks;
use super::wrappers::{self, Spot};

/// A site's number in its process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteId(pub u32);

impl SiteId {
    /// For allocations with no stack.
    pub const UNKNOWN: Self = Self(0);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// One short line that is unique in the process, and the same in other ranks and runs.
    pub label: String,
    /// For a backward node, the line that called `backward()`.
    pub frame: Option<Frame>,
    /// For a site in a package, the user's line, if all its stacks have the same.
    pub called_from: Option<Frame>,
    /// The backward node, such as `AddmmBackward0`.
    pub node: Option<String>,
    /// The GPU library that took the memory for itself.
    pub library: Option<Arc<str>>,
    /// It stands for a pool whose blocks cannot be seen. The lines that enlarged that are no sites.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_opaque_pool: bool,
}

pub struct Sites {
    sites: Vec<Site>,
    by_stack: FxHashMap<StackId, SiteId>,
}

impl Sites {
    /// Sites are numbered in the order in which `allocating` first reaches them.
    pub fn build(stacks: &Stacks, allocating: &[StackId]) -> Self {
        let innermost = |&stack: &StackId| stacks.outside_libraries(stack).next();
        let is_native = |frame: &Frame| frame.language == Language::Native;
        let native = allocating.iter().filter(|stack| innermost(stack).is_some_and(is_native));
        let unwrapped = wrappers::sites(stacks, &native.copied().collect::<Vec<_>>());

        let mut sites = vec![Site::default()];
        let mut ids = FxHashMap::from_iter([((None, None, None), SiteId::UNKNOWN)]);
        let mut by_stack = FxHashMap::default();
        for stack in allocating {
            let frame = unwrapped.get(stack).copied().or_else(|| innermost(stack));
            let (node, library) = (node(stacks, *stack), stacks.tags(*stack).library);
            let frame = frame.or_else(|| library_frame(stacks, *stack).filter(|_| node.is_none()));
            let in_package = frame.is_some_and(|frame| frame.origin == Origin::Package);
            let called_from = in_package.then(|| stacks.called_from(*stack)).flatten();
            let key = (frame.map(Spot::of), node, library.clone());
            let id = *ids.entry(key).or_insert_with(|| {
                let (frame, node) = (frame.cloned(), node.map(str::to_owned));
                let called_from = called_from.clone();
                sites.push(Site { frame, called_from, node, library, ..Site::default() });
                SiteId(sites.len() as u32 - 1)
            });
            sites[id.0 as usize]
                .called_from
                .take_if(|first| Some(Spot::of(first)) != called_from.as_ref().map(Spot::of));
            by_stack.insert(*stack, id);
        }
        label(&mut sites);
        Self { sites, by_stack }
    }

    /// Moves each of these stacks to the one site of its opaque pool.
    pub(crate) fn with_opaque_pools(
        mut self,
        pools: impl Iterator<Item = (StackId, String)>,
    ) -> Self {
        let mut ids = FxHashMap::default();
        for (stack, label) in pools {
            let id = *ids.entry(label.clone()).or_insert_with(|| {
                self.sites.push(Site { label, is_opaque_pool: true, ..Site::default() });
                SiteId(self.sites.len() as u32 - 1)
            });
            self.by_stack.insert(stack, id);
        }
        self
    }

    pub(crate) fn is_opaque_pool(&self, stack: StackId) -> bool {
        self.get(self.of(stack)).is_opaque_pool
    }

    pub(crate) fn opaque_pools(&self) -> impl Iterator<Item = &Site> {
        self.sites.iter().filter(|site| site.is_opaque_pool)
    }

    /// A stack that `build` was not given is at the unknown site.
    #[inline]
    pub fn of(&self, stack: StackId) -> SiteId {
        self.by_stack.get(&stack).copied().unwrap_or(SiteId::UNKNOWN)
    }

    pub fn get(&self, id: SiteId) -> &Site {
        &self.sites[id.0 as usize]
    }
}

/// The backward node that asked, unless it ran the user's own code to do so.
fn node(stacks: &Stacks, stack: StackId) -> Option<&str> {
    let mut inner = stacks.calls(stack).take_while(|call| call.frame.origin == Origin::Library);
    inner.find_map(|call| call.node.as_deref())
}

/// The most telling frame of a stack that has only libraries', as a worker thread's does.
fn library_frame(stacks: &Stacks, stack: StackId) -> Option<&Frame> {
    let frames = stacks.calls(stack).map(|call| &call.frame);
    let is_telling = |path: &str| !matches!(Role::of(path), Role::System | Role::Api);
    let python = frames.clone().find(|frame| frame.language == Language::Python);
    let operators = stacks.calls(stack).filter(|call| call.marks.contains(Marks::OPERATOR));
    python
        .or_else(|| operators.last().map(|call| &call.frame))
        .or_else(|| frames.clone().find(|frame| frame.module.as_deref().is_some_and(is_telling)))
}

/// Gives each site the shortest label that no other has.
fn label(sites: &mut [Site]) {
    fn with_folder(path: &str) -> &str {
        path.rmatch_indices('/').nth(1).map_or(path, |(at, _)| &path[at + 1..])
    }
    let forms: [fn(&Frame) -> String; 4] = [
        |frame| frame.describe(file_name),
        |frame| frame.describe(with_folder),
        |frame| frame.describe(|path| path),
        |frame| format!("{frame} of {}", frame.module.as_deref().unwrap_or_default()),
    ];
    let mut unlabelled: Vec<_> = sites.iter_mut().collect();
    for form in forms {
        let mut counts = FxHashMap::<String, u32>::default();
        for site in &mut unlabelled {
            site.label = site.describe(form);
            *counts.entry(site.label.clone()).or_default() += 1;
        }
        unlabelled.retain(|site| counts[&site.label] > 1);
    }
}

impl Site {
    /// Its memory is asked for by a line that the user wrote, and not by a package or by autograd.
    pub(crate) fn is_users(&self) -> bool {
        self.node.is_none() && self.frame.as_ref().is_none_or(|it| it.origin == Origin::User)
    }

    /// The line that the user can change: for a site in a package, the one that called it.
    pub(crate) fn own_label(&self) -> String {
        self.called_from.as_ref().map_or_else(|| self.label.clone(), Frame::to_string)
    }

    fn describe(&self, form: fn(&Frame) -> String) -> String {
        let place = match (&self.node, self.frame.as_ref().map(form)) {
            (Some(node), Some(caller)) => format!("{node} from {caller}"),
            (node, frame) => frame.or(node.clone()).unwrap_or_else(|| "unknown site".into()),
        };
        match &self.library {
            Some(library) => format!("{library} for {place}"),
            None => place,
        }
    }
}
