//! The tree of named scopes, and which are open on each thread.

use memtrace_format::MOST_OPEN_SCOPES;
use memtrace_format::{Handle, Scope, ScopeOp, ScopeSource, StackId};
use rustc_hash::FxHashMap;

use super::Point;

/// Names that differ only in their numbers share a node past this many.
const MAX_VARIANTS: u32 = 64;

/// A path in the tree. The root stands for no scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ScopeId(pub u32);

impl ScopeId {
    pub const ROOT: Self = Self(0);
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ScopeNode {
    pub parent: ScopeId,
    /// A loop's counter reads `#`, as in `step #`.
    pub name: String,
    pub source: ScopeSource,
}

/// One call of a scope. Memory is what the process has in use on all devices.
#[derive(Clone, Debug)]
pub(crate) struct ScopeCall {
    pub scope: ScopeId,
    pub tid: u32,
    pub stack: StackId,
    pub start: Point,
    pub end: Point,
    pub before: u64,
    pub after: u64,
    pub peak: u64,
    pub allocated: u64,
}

/// The process's memory as a scope opens or closes.
#[derive(Clone, Copy)]
pub(super) struct Gauge {
    pub now: Point,
    pub in_use: u64,
    pub allocated: u64,
}

struct Open {
    call: ScopeCall,
    source: ScopeSource,
    id: Handle,
    nests: bool,
}

pub(crate) struct Scopes {
    nodes: Vec<ScopeNode>,
    children: FxHashMap<(ScopeId, String), ScopeId>,
    variants: FxHashMap<(ScopeId, String), u32>,
    open: Vec<Open>,
    /// The most in use since a scope last opened or closed.
    high: u64,
}

impl Default for Scopes {
    fn default() -> Self {
        let (children, variants) = Default::default();
        Self { nodes: vec![ScopeNode::default()], children, variants, open: Vec::new(), high: 0 }
    }
}

impl Scopes {
    /// Indexed by `ScopeId`. A parent comes before its children.
    pub fn nodes(&self) -> &[ScopeNode] {
        &self.nodes
    }

    pub fn get(&self, scope: ScopeId) -> &ScopeNode {
        &self.nodes[scope.0 as usize]
    }

    /// Outermost first.
    pub fn path(&self, scope: ScopeId) -> Vec<String> {
        let upwards = std::iter::successors(Some(scope), |&scope| Some(self.get(scope).parent));
        let named = upwards.take_while(|&scope| scope != ScopeId::ROOT);
        let mut names: Vec<_> = named.map(|scope| self.get(scope).name.clone()).collect();
        names.reverse();
        names
    }

    /// The innermost open scope of a thread. A thread with none works for a caller that waits.
    #[inline]
    pub fn current(&self, tid: u32) -> ScopeId {
        let own = self.open.iter().rfind(|open| open.call.tid == tid).map(|open| &open.call);
        own.or_else(|| self.waiting_caller(tid)).map_or(ScopeId::ROOT, |call| call.scope)
    }

    /// The oldest open backward pass: checkpointing nests others inside the user's.
    #[inline]
    pub fn backward(&self) -> Option<&ScopeCall> {
        self.open.iter().find(|open| open.source == ScopeSource::Backward).map(|open| &open.call)
    }

    /// The oldest open backward pass or execution, if it is another thread's.
    #[inline]
    pub fn waiting_caller(&self, tid: u32) -> Option<&ScopeCall> {
        let oldest = self.open.iter().find(|open| open.source.has_workers())?;
        (oldest.call.tid != tid).then_some(&oldest.call)
    }

    /// Records that would open the open scopes again.
    pub(super) fn still_open(&self) -> impl Iterator<Item = Scope> {
        self.open.iter().map(|&Open { ref call, source, id, nests }| {
            let op = if nests { ScopeOp::Push } else { ScopeOp::Start };
            let name = self.get(call.scope).name.clone();
            Scope { t: call.start.t, stack: call.stack, op, source, id, name }
        })
    }

    pub(super) fn saw_in_use(&mut self, in_use: u64) {
        self.high = self.high.max(in_use);
    }

    /// Returns the call that the record closes, if any.
    pub(super) fn apply(&mut self, tid: u32, record: &Scope, gauge: Gauge) -> Option<ScopeCall> {
        let high = self.high.max(gauge.in_use);
        self.open.iter_mut().for_each(|open| open.call.peak = open.call.peak.max(high));
        self.high = 0;
        let nests = matches!(record.op, ScopeOp::Push | ScopeOp::Pop);
        match record.op {
            ScopeOp::Push | ScopeOp::Start => self.open(tid, record, gauge, nests),
            ScopeOp::Pop | ScopeOp::End => return self.close(tid, record, gauge, nests),
            ScopeOp::Mark => {}
        }
        None
    }

    fn open(&mut self, tid: u32, record: &Scope, gauge: Gauge, nests: bool) {
        let Gauge { now, in_use, allocated } = gauge;
        let call = ScopeCall {
            scope: self.child(self.current(tid), record),
            tid,
            stack: record.stack,
            start: now,
            end: now,
            before: in_use,
            after: in_use,
            peak: in_use,
            allocated,
        };
        if self.open.len() == MOST_OPEN_SCOPES {
            self.open.clear();
        }
        self.open.push(Open { call, source: record.source, id: record.id, nests });
    }

    fn close(&mut self, tid: u32, record: &Scope, gauge: Gauge, nests: bool) -> Option<ScopeCall> {
        let index = self.open.iter().rposition(|open| {
            (open.source, open.id, open.nests) == (record.source, record.id, nests)
                && (!nests || open.call.tid == tid)
        })?;
        let call = self.open.remove(index).call;
        let allocated = gauge.allocated.saturating_sub(call.allocated);
        Some(ScopeCall { end: gauge.now, after: gauge.in_use, allocated, ..call })
    }

    fn child(&mut self, parent: ScopeId, record: &Scope) -> ScopeId {
        let unnamed_backward = record.source == ScopeSource::Backward && record.name.is_empty();
        let mut key = (parent, if unnamed_backward { "backward" } else { &record.name }.to_owned());
        if let Some(&child) = self.children.get(&key) {
            return child;
        }
        let pattern = without_numbers(&key.1);
        let variants = self.variants.entry((parent, pattern.clone())).or_default();
        *variants = variants.saturating_add(1);
        if *variants > MAX_VARIANTS || counts_a_loop(&pattern) {
            key.1 = pattern;
        }
        *self.children.entry(key).or_insert_with_key(|(_, name)| {
            self.nodes.push(ScopeNode { parent, name: name.clone(), source: record.source });
            ScopeId(self.nodes.len() as u32 - 1)
        })
    }
}

/// `step 12` becomes `step #`.
pub(super) fn without_numbers(name: &str) -> String {
    let mut pattern = String::with_capacity(name.len());
    for letter in name.chars() {
        if !letter.is_ascii_digit() {
            pattern.push(letter);
        } else if !pattern.ends_with('#') {
            pattern.push('#');
        }
    }
    pattern
}

fn counts_a_loop(pattern: &str) -> bool {
    let words = pattern.to_ascii_lowercase();
    let Some((before, _)) = words.split_once('#') else { return false };
    let last_word = before.trim_end_matches(|letter: char| !letter.is_ascii_alphabetic());
    let loops = ["step", "iter", "iteration", "batch", "epoch", "frame", "request", "seq"];
    loops.iter().any(|word| last_word.ends_with(word))
}

pub(super) fn has_word(name: &str, is_sought: impl Fn(&str) -> bool) -> bool {
    name.to_ascii_lowercase().split(|letter: char| !letter.is_ascii_alphabetic()).any(is_sought)
}

pub(super) fn names_a_step(name: &str) -> bool {
    has_word(name, |word| word.ends_with("step") || ["iter", "iteration"].contains(&word))
}
