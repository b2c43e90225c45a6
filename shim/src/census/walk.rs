//! A breadth-first walk that remembers how it first reached each object.

use std::time::Instant;

use memtrace_format::Via;
use rustc_hash::{FxHashMap, FxHashSet};

use super::api::Python;
use super::classes::{Class, Classes};
use super::members;
use super::pages::Pages;
use super::tensors::{self, Tensor};
use crate::stack::python::objects::Object;

/// With the set of those seen, this many take about 90 MiB.
const MOST_OBJECTS: usize = 1_800_000;
const VISITS_BETWEEN_CLOCKS: usize = 2048;
const MOST_TENSORS: usize = 200_000;

pub(super) type NodeId = u32;

#[derive(Clone, Copy)]
pub(super) struct Node {
    pub object: Object,
    /// Itself, for a root.
    pub parent: NodeId,
}

/// Where a path starts.
#[derive(Clone, Default)]
pub(super) struct Root {
    pub name: String,
    /// The function whose local it is.
    pub scope: String,
    /// It is a module's dict, so its keys are names.
    pub is_namespace: bool,
    pub via: Via,
}

#[derive(Clone, Copy)]
pub(super) struct Found {
    pub node: NodeId,
    pub is_gradient: bool,
    /// An earlier path already leads to its storage.
    pub is_alias: bool,
    /// That path's index in `found`, if it is a bare variable, such as a loop's.
    pub variable: Option<usize>,
    pub tensor: Tensor,
}

/// What is put off, since the shortest way through it is seldom the one that a person would write.
#[derive(Clone, Copy)]
pub(super) enum Later {
    /// An optimizer reaches every parameter before its model does.
    Optimizers,
    Types,
}

pub(super) struct Walk {
    pub python: Python,
    pub nodes: Vec<Node>,
    pub roots: FxHashMap<NodeId, Root>,
    pub found: Vec<Found>,
    pub pages: Pages,
    pub classes: Classes,
    seen: FxHashSet<Object>,
    /// Each with its index in `found`, while only a bare variable leads to it.
    storages: FxHashMap<u64, Option<usize>>,
    /// The tensors in such variables. They may be reached once more.
    variables: FxHashSet<Object>,
    /// The nodes before this one have been expanded, or put off.
    next: usize,
    later: [Vec<NodeId>; 2],
    /// The kinds of `Later` that are no longer put off.
    released: usize,
    /// Since the clock was last read.
    visits: usize,
    deadline: Instant,
    is_cut: bool,
}

impl Walk {
    pub fn new(python: Python, deadline: Instant) -> Self {
        let (nodes, roots, found, classes, seen, storages, variables, later) = Default::default();
        let (pages, next, released, is_cut) = (Pages::new(), 0, 0, false);
        Self {
            python,
            nodes,
            roots,
            found,
            pages,
            classes,
            seen,
            storages,
            variables,
            next,
            later,
            released,
            visits: 0,
            deadline,
            is_cut,
        }
    }

    /// Keeps the walk out of an object until it is given as a root.
    pub fn reserve(&mut self, object: Object) {
        self.seen.insert(object);
    }

    pub fn has_seen(&self, object: Object) -> bool {
        self.seen.contains(&object)
    }

    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    pub fn storage_bytes(&self) -> u64 {
        let own = self.found.iter().filter(|found| !found.is_alias);
        own.map(|found| found.tensor.storage_bytes).fold(0, u64::saturating_add)
    }

    /// A namespace has been reserved. Any other root counts only if it is new.
    pub fn add_root(&mut self, object: Object, root: Root) {
        if self.python.is_container(object) && (self.seen.insert(object) || root.is_namespace) {
            let id = self.nodes.len() as NodeId;
            self.nodes.push(Node { object, parent: id });
            self.roots.insert(id, root);
            self.note_variables(id as usize);
        }
    }

    /// Follows all that has been reached.
    pub fn run(&mut self) {
        while self.next < self.nodes.len() && !self.is_cut {
            let id = self.next as NodeId;
            self.next += 1;
            let later = match self.classes.of(self.nodes[id as usize].object) {
                Class::Optimizer => Some(Later::Optimizers as usize),
                Class::Type => Some(Later::Types as usize),
                _ => None,
            };
            match later.filter(|&later| later >= self.released) {
                Some(later) => self.later[later].push(id),
                None => self.expand(id),
            }
            self.visits += 1;
            if self.visits >= VISITS_BETWEEN_CLOCKS {
                (self.visits, self.is_cut) = (0, self.is_cut || Instant::now() > self.deadline);
            }
        }
    }

    /// Follows these too, from now on.
    pub fn release(&mut self, later: Later) {
        self.released = later as usize + 1;
        std::mem::take(&mut self.later[later as usize]).into_iter().for_each(|id| self.expand(id));
        self.run();
    }

    fn expand(&mut self, id: NodeId) {
        let (python, object) = (self.python, self.nodes[id as usize].object);
        let class = self.classes.of(object);
        match class {
            Class::Tensor | Class::Storage | Class::Array => self.note_tensor(id, class),
            Class::Node => {
                let tensor = Tensor { graph_depth: Some(0), ..Tensor::default() };
                let (is_gradient, is_alias, variable) = (false, true, None);
                self.found.push(Found { node: id, is_gradient, is_alias, variable, tensor });
            }
            _ => {}
        }
        let first_child = self.nodes.len();
        let Self { nodes, seen, variables, is_cut, pages, visits, .. } = self;
        let mut visit = |child: Object| {
            *visits += 1;
            *is_cut |= nodes.len() >= MOST_OBJECTS;
            let mut is_new = || seen.insert(child) || variables.remove(&child);
            if !*is_cut && python.is_container(child) && is_new() {
                nodes.push(Node { object: child, parent: id });
            }
        };
        match class {
            Class::Tensor => members::of_tensor(object, python, pages).into_iter().for_each(visit),
            // A view refers to its base, which has the same memory.
            Class::Array => members::dict_of(object, python).into_iter().for_each(visit),
            _ => python.referents(object, &mut visit),
        }
        if class == Class::Dict && self.roots.get(&id).is_some_and(|root| root.is_namespace) {
            self.note_variables(first_child);
        }
    }

    /// For the nodes from this one on.
    fn note_variables(&mut self, from: usize) {
        let objects = self.nodes[from..].iter().map(|node| node.object);
        self.variables.extend(objects.filter(|&it| self.classes.of(it).is_tensor()));
    }

    fn note_tensor(&mut self, node: NodeId, class: Class) {
        let object = self.nodes[node as usize].object;
        let pair = match (class, tensors::native(object.address(), &mut self.pages)) {
            (Class::Array, _) => [tensors::of_array(object, self.python), None],
            (_, None) => return,
            (Class::Tensor, Some(native)) => tensors::of(native, &mut self.pages),
            (_, Some(native)) => [tensors::of_storage(native, &mut self.pages), None],
        };
        let root = self.roots.get(&self.nodes[node as usize].parent);
        let is_variable = root.is_some_and(|it| it.is_namespace) || self.roots.contains_key(&node);
        for (tensor, is_gradient) in pair.into_iter().zip([false, true]) {
            let Some(tensor) = tensor else { continue };
            let (is_bare, index) = (is_variable && !is_gradient, self.found.len());
            let is_alias = self.storages.contains_key(&tensor.address);
            let first = self.storages.entry(tensor.address).or_insert(is_bare.then_some(index));
            let variable = first.take_if(|_| !is_bare);
            if !is_alias || variable.is_some() || tensor.graph_depth.is_some() {
                self.found.push(Found { node, is_gradient, is_alias, variable, tensor });
            }
        }
        self.is_cut |= self.found.len() >= MOST_TENSORS;
    }
}
