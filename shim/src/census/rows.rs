//! Joins the tensors whose paths differ only in indexes and keys into one row each.

use memtrace_format::{Address, Held, Via};
use rustc_hash::{FxHashMap, FxHashSet};

use super::classes::Class;
use super::paths::{Edge, Namer, Role, Step};
use super::walk::{Found, NodeId, Root, Walk};
use crate::stack::python::objects::Object;

/// The rest of a longer path is left out. It is a linked list's, or the like.
const MOST_STEPS: usize = 24;
const FEWEST_LISTED: u64 = 3;
const MOST_ROWS: usize = 2000;
const MOST_LISTED: u64 = 1 << 16;
/// A census may take about this part of the log's budget.
const BUDGET_BYTES_A_TENSOR: u64 = 1024;
const TENSORS_A_RECORD: usize = 256;

type PatternId = usize;

/// A path that several objects share, as its last step and the pattern before that.
#[derive(Default)]
struct Pattern {
    before: Option<PatternId>,
    /// An item's index is here only while all its objects agree on it.
    step: Step,
    steps: usize,
    root: NodeId,
    via: Via,
    /// How many objects it stands for, and how many of them their `deque`s have room for.
    objects: u64,
    limit: u64,
    tensors: Vec<Found>,
}

struct Patterns<'a> {
    walk: &'a Walk,
    namer: Namer,
    all: Vec<Pattern>,
    by_step: FxHashMap<(PatternId, Option<String>), PatternId>,
    /// Those of the objects on the paths so far.
    of_nodes: FxHashMap<NodeId, (PatternId, Role)>,
    deques: FxHashSet<Object>,
}

/// The records with no time yet, and whether some tensors were left out of them.
pub(super) fn of(walk: &Walk, codes: &[Object], log_budget: u64) -> (Vec<Held>, bool) {
    let (all, by_step, of_nodes, deques) = Default::default();
    let mut patterns =
        Patterns { walk, namer: Namer::new(walk.python, codes), all, by_step, of_nodes, deques };
    patterns.sort_tensors();
    let bytes = |row: &Pattern| {
        row.tensors.iter().map(|it| it.tensor.storage_bytes).fold(0, u64::saturating_add)
    };
    let mut rows: Vec<_> = patterns.all.iter().filter(|row| !row.tensors.is_empty()).collect();
    rows.sort_by_cached_key(|row| !bytes(row));
    let most = MOST_LISTED.min(log_budget / BUDGET_BYTES_A_TENSOR) as usize;
    let (most_rows, is_long) = (MOST_ROWS.min(most / 8), walk.found.len() > most);
    let is_sampled = is_long || rows.len() > most_rows;
    rows.truncate(most_rows);
    let room = if is_long { most / rows.len().max(1) } else { usize::MAX };
    (rows.into_iter().flat_map(|row| patterns.records(row, room)).collect(), is_sampled)
}

impl Patterns<'_> {
    /// A loop's variable is reached first, but its tensor belongs with the others in their list.
    fn sort_tensors(&mut self) {
        let found = &self.walk.found;
        let of_tensor = |found: &Found| match (self.of(found.node), found.is_gradient) {
            (pattern, true) => self.extended(pattern, Step::Name("grad".into()).into()),
            (pattern, false) => pattern,
        };
        let patterns: Vec<_> = found.iter().map(of_tensor).collect();
        let is_listed = |at: &usize| self.all[patterns[*at]].objects >= FEWEST_LISTED;
        let moved: FxHashSet<_> =
            (0..found.len()).filter(is_listed).filter_map(|at| found[at].variable).collect();
        for (at, mut found) in found.iter().copied().enumerate() {
            found.is_alias &= !found.variable.is_some_and(|it| moved.contains(&it));
            if !moved.contains(&at) && (!found.is_alias || found.tensor.graph_depth.is_some()) {
                self.all[patterns[at]].tensors.push(found);
            }
        }
    }

    fn of(&mut self, node: NodeId) -> PatternId {
        let (nodes, mut unnamed, mut at) = (&self.walk.nodes, Vec::new(), node);
        let (mut pattern, mut role) = loop {
            match (self.of_nodes.get(&at), self.walk.roots.get(&at)) {
                (Some(&known), _) => break known,
                (None, Some(root)) => break self.start(at, root),
                (None, None) => {
                    unnamed.push(at);
                    at = nodes[at as usize].parent;
                }
            }
        };
        for child in unnamed.into_iter().rev() {
            let (parent, object) = (nodes[at as usize].object, nodes[child as usize].object);
            let edge = self.namer.edge(parent, role, object);
            (role, pattern, at) = (edge.role, self.extended(pattern, edge), child);
            let is_deque = self.namer.classes.of(parent) == Class::Deque;
            if is_deque && self.deques.insert(parent) {
                let limit = &mut self.all[pattern].limit;
                *limit = limit.saturating_add(self.walk.python.max_length(parent).unwrap_or(0));
            }
            // Most paths end in a tensor of their own, which no other goes through.
            if child != node {
                self.of_nodes.insert(child, (pattern, role));
            }
        }
        pattern
    }

    fn start(&mut self, node: NodeId, root: &Root) -> (PatternId, Role) {
        let object = self.walk.nodes[node as usize].object;
        if root.is_namespace {
            self.namer.names.read_namespace(object);
        }
        // The objects of garbage cycles are each a root, and those of one class are one row.
        let name = match root.via {
            Via::Garbage => {
                format!("<garbage cycle of {}>", self.namer.names.of_type(object.class()))
            }
            _ => root.name.clone(),
        };
        let via = if root.via == Via::Plain { self.namer.via(object, root.via) } else { root.via };
        let key = (usize::MAX, Some(format!("{name} {} {}", root.scope, via.word())));
        let pattern = *self.by_step.entry(key).or_insert_with(|| {
            self.all.push(Pattern {
                step: Step::Name(name),
                root: node,
                via,
                ..Pattern::default()
            });
            self.all.len() - 1
        });
        let known = (pattern, if root.is_namespace { Role::Namespace } else { Role::Plain });
        self.of_nodes.insert(node, known);
        known
    }

    fn extended(&mut self, before: PatternId, Edge { step, via, .. }: Edge) -> PatternId {
        let Pattern { steps, root, via: earlier, .. } = self.all[before];
        let name = match &step {
            _ if steps == MOST_STEPS || earlier == Via::Unnamed => return before,
            Step::Silent => return before,
            Step::Name(name) => Some(name.clone()),
            // A key from the code is as good as a name. Indexes are joined.
            Step::Item(key) => key.clone().filter(|key| key.starts_with('\'')),
            Step::Member(_) => Some(String::new()),
        };
        let id = *self.by_step.entry((before, name)).or_insert(self.all.len());
        match self.all.get_mut(id) {
            Some(Pattern { step: known, .. }) if *known == step => {}
            Some(Pattern { step: Step::Item(key) | Step::Member(key), .. }) => *key = None,
            Some(_) => {}
            None => {
                let via = if earlier == Via::Plain { via } else { earlier };
                let (before, steps) = (Some(before), steps + 1);
                self.all.push(Pattern { before, step, steps, root, via, ..Pattern::default() });
            }
        }
        self.all[id].objects += 1;
        id
    }

    /// Writes its path, with the containers on that.
    fn spell(&self, pattern: &Pattern, held: &mut Held) {
        pattern.before.into_iter().for_each(|before| self.spell(&self.all[before], held));
        let path = &mut held.path;
        match &pattern.step {
            Step::Name(name) if path.is_empty() => path.push_str(name),
            Step::Name(name) => *path += &format!(".{name}"),
            Step::Item(key) | Step::Member(key) => {
                path.push_str(if path.is_empty() { "globals()" } else { "" });
                let at = path.len() as u64;
                *path += &format!("[{}]", key.as_deref().unwrap_or("*"));
                if pattern.step == Step::Item(None) {
                    held.items.push((at, pattern.objects));
                    held.limits.extend((pattern.limit > 0).then_some((at, pattern.limit)));
                }
            }
            Step::Silent => {}
        }
    }

    /// Lists at most `room` of its tensors, evenly spaced.
    fn records(&self, row: &Pattern, room: usize) -> Vec<Held> {
        let found = row.tensors.iter();
        let view_count = found.clone().filter(|it| it.tensor.is_view && !it.is_alias).count();
        let stride = row.tensors.len().div_ceil(room.max(1));
        let mut head = Held {
            scope: self.walk.roots[&row.root].scope.clone(),
            via: row.via,
            views: 2 * view_count > row.tensors.len(),
            stride: if stride > 1 { stride as u64 } else { 0 },
            ..Held::default()
        };
        self.spell(row, &mut head);
        let listed: Vec<_> = found.step_by(stride).collect();
        let record = |some: &[&Found]| Held {
            ptrs: some
                .iter()
                .filter(|it| !it.is_alias)
                .map(|it| Address(it.tensor.address))
                .collect(),
            graphs: some
                .iter()
                .filter_map(|it| Some((Address(it.tensor.address), it.tensor.graph_depth?)))
                .collect(),
            ..head.clone()
        };
        listed.chunks(TENSORS_A_RECORD).map(record).collect()
    }
}
