//! A snapshot's frames as `code` and `stack` records.

use anyhow::Result;
use memtrace_format::{Code, CodeId, Place, Record, Stack, StackId};
use rustc_hash::FxHashMap;

use super::pickle::{Id, Value};

/// PyTorch's own unwinder, and the interpreter and threads that only carry the calls.
const NOISE: [&str; 4] = [
    "torch::unwind::",
    "torch::CapturedTraceback::",
    "torch::cuda::(anonymous namespace)::gather",
    "std::",
];

#[derive(Clone, Copy)]
enum Frame {
    Python(CodeId, Place),
    Native(CodeId),
    Noise,
}

/// PyTorch shares one list among equal stacks and one dict among equal frames: each is read once.
#[derive(Default)]
pub(super) struct Stacks {
    pub definitions: Vec<Record>,
    lists: FxHashMap<Id, StackId>,
    frames: FxHashMap<Id, Frame>,
    codes: FxHashMap<(String, String), CodeId>,
    stacks: FxHashMap<Vec<(CodeId, Place)>, StackId>,
}

impl Stacks {
    /// The stack in the `frames` of a block, segment or history entry.
    pub fn of(&mut self, owner: Value) -> Result<StackId> {
        let Some(list) = owner.get("frames")? else { return Ok(StackId::NONE) };
        if let Some(&id) = self.lists.get(&list.id) {
            return Ok(id);
        }
        let mut frames = Vec::new();
        let mut in_python = false;
        for item in list.items()? {
            match self.frame(item)? {
                Frame::Python(code, line) => {
                    in_python = true;
                    frames.push((code, line));
                }
                Frame::Native(code) if !in_python => frames.push((code, Place(0))),
                _ => {}
            }
        }
        let id = self.intern(frames);
        self.lists.insert(list.id, id);
        Ok(id)
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
    }

    fn intern(&mut self, frames: Vec<(CodeId, Place)>) -> StackId {
        if frames.is_empty() {
            return StackId::NONE;
        }
        let id = StackId(self.stacks.len() as u32 + 1);
        *self.stacks.entry(frames).or_insert_with_key(|frames| {
            self.definitions.push(Record::Stack(Stack { id, frames: frames.clone() }));
            id
        })
    }

    fn frame(&mut self, item: Value) -> Result<Frame> {
        if let Some(&frame) = self.frames.get(&item.id) {
            return Ok(frame);
        }
        let (function, file) = (item.text_at("name")?, item.text_at("filename")?);
        let line = item.word_at("line")?.filter(|&line| line <= u32::MAX.into()).unwrap_or(0);
        let frame = if is_python(&function, &file, line) {
            Frame::Python(self.code(&function, &file), Place(line))
        } else if function.contains("::") && !NOISE.iter().any(|start| function.starts_with(start))
        {
            Frame::Native(self.code(&function, ""))
        } else {
            Frame::Noise
        };
        self.frames.insert(item.id, frame);
        Ok(frame)
    }

    fn code(&mut self, function: &str, file: &str) -> CodeId {
        let id = CodeId(self.codes.len() as u32 + 1);
        *self.codes.entry((function.into(), file.into())).or_insert_with(|| {
            let (function, file) = (function.into(), file.into());
            self.definitions.push(Record::Code(Code { id, function, file, class: String::new() }));
            id
        })
    }
}

/// A snapshot does not say which language a frame is in, and a script may have any name. With
/// `TORCH_SYMBOLIZE_MODE=dladdr`, a native frame has its binary's name and an offset as its line.
fn is_python(function: &str, file: &str, line: u64) -> bool {
    const NATIVE: [&str; 9] = ["c", "cc", "cpp", "cxx", "cu", "cuh", "h", "hpp", "S"];
    let (folder, name) = file.rsplit_once(['/', '\\']).unwrap_or(("", file));
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    let is_binary = name.contains(".so") || name.starts_with("python");
    let is_native = is_binary || function.contains("::") || NATIVE.contains(&extension);
    let is_script = line > 0 && !folder.is_empty() && !is_native;
    extension == "py" || is_script || (file.starts_with('<') && line > 0)
}
