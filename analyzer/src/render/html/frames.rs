//! The page's stacks, as one tree of frames that all findings and flame graphs share.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::budget::NAME_LETTERS;
use crate::base::text::shortened;
use crate::report::flame::frame_label;
use crate::symbols::{Frame, Language, Origin};

/// A node takes about this much JSON.
const NODE_BYTES: usize = 13;

#[derive(Serialize)]
struct Named {
    label: String,
    /// The whole function, where `label` has less.
    #[serde(skip_serializing_if = "Option::is_none")]
    function: Option<String>,
    path: Option<String>,
    origin: Origin,
}

#[derive(Default, Serialize)]
pub(super) struct FrameTree {
    frames: Vec<Named>,
    /// A frame, and the node that called it. A stack is the node of its innermost frame.
    nodes: Vec<(u32, Option<u32>)>,
    #[serde(skip)]
    frame_numbers: FxHashMap<Frame, u32>,
    #[serde(skip)]
    node_numbers: FxHashMap<(u32, Option<u32>), u32>,
    #[serde(skip)]
    bytes: usize,
}

impl FrameTree {
    /// About the size of its JSON.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// `stack` is innermost first.
    pub fn add(&mut self, stack: &[Frame]) -> Option<u32> {
        stack.iter().rev().fold(None, |caller, frame| {
            let node = (self.frame(frame), caller);
            Some(*self.node_numbers.entry(node).or_insert_with(|| {
                self.bytes += NODE_BYTES;
                self.nodes.push(node);
                self.nodes.len() as u32 - 1
            }))
        })
    }

    fn frame(&mut self, frame: &Frame) -> u32 {
        if let Some(&number) = self.frame_numbers.get(frame) {
            return number;
        }
        let short = |text: &str| shortened(text, NAME_LETTERS);
        let label = short(&frame_label(frame));
        let function = frame.function.as_deref().filter(|_| frame.language == Language::Native);
        let function = function.filter(|name| !label.ends_with(name)).map(short);
        let path = frame.file.as_deref().or(frame.module.as_deref()).map(short);
        let texts = function.iter().chain(&path).chain([&label]);
        self.bytes += 60 + texts.map(String::len).sum::<usize>();
        self.frames.push(Named { label, function, path, origin: frame.origin });
        let number = self.frames.len() as u32 - 1;
        self.frame_numbers.insert(frame.clone(), number);
        number
    }
}
