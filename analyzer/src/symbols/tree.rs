//! Stacks as a tree of their frames, from the outermost in, so that common callers are kept once.

use rustc_hash::FxHashMap;

/// A stack: a frame with all its callers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Node(u32);

impl Node {
    pub const EMPTY: Self = Self(0);
}

/// A frame is a number that the caller gives it.
#[derive(Default)]
pub(super) struct Tree {
    /// The caller and the frame of each node but `EMPTY`.
    nodes: Vec<(Node, u32)>,
    /// The nodes that do not directly follow their caller. A new stack adds one at most, so the
    /// frames that it shares with no other take only their place in `nodes`.
    branches: FxHashMap<(Node, u32), Node>,
}

impl Tree {
    pub fn child(&mut self, caller: Node, frame: u32) -> Node {
        let add = |nodes: &mut Vec<_>| {
            nodes.push((caller, frame));
            Node(nodes.len() as u32)
        };
        match self.nodes.get(caller.0 as usize) {
            None => add(&mut self.nodes),
            Some(&next) if next == (caller, frame) => Node(caller.0 + 1),
            Some(_) => {
                *self.branches.entry((caller, frame)).or_insert_with(|| add(&mut self.nodes))
            }
        }
    }

    /// Innermost first.
    pub fn frames(&self, mut node: Node) -> impl Iterator<Item = u32> + Clone {
        std::iter::from_fn(move || {
            let (caller, frame) = self.nodes[node.0.checked_sub(1)? as usize];
            node = caller;
            Some(frame)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stack_comes_back_and_each_prefix_is_kept_once() {
        let stacks = (0..4u32.pow(5)).map(|n| n * 389 % 4u32.pow(5));
        let stacks: Vec<_> = stacks.map(|n| [0, 2, 4, 6, 8].map(|at| n >> at & 3)).collect();
        let mut tree = Tree::default();
        for _ in 0..2 {
            for stack in &stacks {
                let node = stack.iter().fold(Node::EMPTY, |node, &frame| tree.child(node, frame));
                assert!(tree.frames(node).eq(stack.iter().rev().copied()));
            }
        }
        assert_eq!(tree.nodes.len(), 4 + 16 + 64 + 256 + 1024);
        assert!(tree.branches.len() < stacks.len());
    }
}
