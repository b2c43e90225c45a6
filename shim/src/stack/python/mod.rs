//! The calling thread's Python frames, read without the GIL.
//!
//! A thread that is inside a hook cannot change its own frames, and they keep their code alive.
//! Taking the GIL instead would deadlock against a thread that holds it and waits for PyTorch's
//! allocator, whose lock is held around the tensor hooks.

pub(crate) mod code;
mod dicts;
pub(crate) mod functions;
pub(crate) mod interpreter;
mod layers;
pub(crate) mod layout;
mod lines;
pub(crate) mod objects;

use std::hash::BuildHasher;

use memtrace_format::{Code, CodeId, LayerId};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use self::code::Summary;
pub(crate) use self::interpreter::keep_loaded;
use self::interpreter::{Internals, Interpreter};
use self::layers::{Layers, Module};
use self::layout::{Calls, PLACEHOLDER_OWNER, Position, common};
use self::objects::Object;
use crate::log::{Writer, ids};

/// Whether the process runs Python, and its interpreter has begun to shut down.
#[inline]
pub(crate) fn is_finalizing() -> bool {
    interpreter::get().is_some_and(Interpreter::is_finalizing)
}

/// Whether this thread is running Python code, and the cycle collector is at work.
#[inline]
pub(crate) fn is_collecting() -> bool {
    interpreter::get().and_then(Interpreter::thread).is_some_and(|(internals, thread, _)| {
        let state = thread.follow(common::THREAD_INTERPRETER);
        state.is_some_and(|state| state.read::<i32>(internals.layout.collecting) == 1)
    })
}

pub(super) struct Frame {
    pub code: CodeId,
    pub line: u32,
    /// An address inside the native stack frame of the interpreter call that runs this frame.
    /// `None` where the interpreter makes one native call for each Python frame.
    pub stack_address: Option<usize>,
}

/// One lane's walker, with the `code` records that the lane has defined.
#[derive(Default)]
pub(super) struct Walker {
    started: bool,
    generation: u64,
    summaries: FxHashMap<Object, Option<Summary>>,
    /// By function, file and class.
    defined: FxHashMap<(String, String, String), CodeId>,
    /// Those whose `forward` the last `key` passed, innermost first.
    modules: Vec<Module>,
    layers: Layers,
}

/// A frame that a traceback would show.
struct Running {
    frame: Object,
    code: Object,
    summary: Summary,
    /// Of its instruction, in bytes.
    offset: i32,
}

impl Walker {
    /// Appends words that identify the innermost `depth` frames. Runs for every event.
    pub(super) fn key(&mut self, depth: usize, key: &mut Vec<u64>, log: &mut Writer) {
        self.modules.clear();
        let Some(interpreter) = interpreter::get() else { return };
        if !self.started {
            self.start(interpreter, log);
        }
        let Some((internals, _, innermost)) = interpreter.thread() else { return };
        let generation = interpreter::code_generation();
        if generation != self.generation {
            self.generation = generation;
            self.summaries.clear();
        }
        let frames = outwards(innermost, internals);
        let mut modules = std::mem::take(&mut self.modules);
        for running in frames.filter_map(|frame| self.running(frame, internals)).take(depth) {
            let receiver = running.summary.receiver(running.frame, internals);
            let class = receiver.map_or(0, |object| FxBuildHasher.hash_one(object.class_name()));
            key.push((running.summary.identity ^ class).wrapping_add(running.offset as u64));
            modules.extend(receiver.map(|object| Module { object, class }));
        }
        self.modules = modules;
    }

    /// The innermost module of the frames that `key` has just described.
    #[inline]
    pub(super) fn layer(&mut self, log: &mut Writer) -> LayerId {
        // A `forward` that calls its superclass's is still one module.
        self.modules.dedup();
        let (mut layer, mut parent) = (LayerId::NONE, None);
        for module in self.modules.drain(..).rev() {
            layer = self.layers.of(module, (layer, parent), &source_names, log);
            parent = Some(module.object);
        }
        layer
    }

    /// The frames that `key` has just described, innermost first. Runs once for each new stack.
    pub(super) fn frames(&mut self, depth: usize, log: &mut Writer) -> Vec<Frame> {
        let mut frames = Vec::new();
        let Some((internals, thread, innermost)) = interpreter::get().and_then(Interpreter::thread)
        else {
            return frames;
        };
        let calls = internals.layout.calls;
        let mut call = match calls {
            Calls::Listed { head, .. } => thread.follow(head),
            _ => None,
        };
        for frame in outwards(innermost, internals) {
            if frames.len() < depth
                && let Some(running) = self.running(frame, internals)
            {
                frames.push(Frame {
                    code: self.define(&running, internals, log),
                    line: code::line(running.code, running.offset, &internals.layout),
                    stack_address: call.map(Object::address),
                });
            }
            if let Calls::Listed { previous, is_entry, .. } = calls {
                if is_entry.is_none_or(|at| frame.read::<u8>(at) != 0) {
                    call = call.and_then(|call| call.follow(previous));
                }
            } else if is_placeholder(frame, calls) {
                let unplaced = frames.iter_mut().rev().take_while(|f| f.stack_address.is_none());
                unplaced.for_each(|inner| inner.stack_address = Some(frame.address()));
            }
        }
        frames
    }

    /// Whether a return address is in the interpreter's evaluation function.
    pub(super) fn is_eval(&self, return_address: usize) -> bool {
        let internals = interpreter::get().and_then(|found| found.internals.as_ref().ok());
        internals.is_some_and(|internals| internals.evaluator.contains(&return_address))
    }

    #[cold]
    fn start(&mut self, interpreter: &Interpreter, log: &mut Writer) {
        self.started = true;
        log.fact("python_version", &interpreter.version);
        match &interpreter.internals {
            Ok(internals) => internals.watch_code(),
            Err(why) => log.note("Python frames", &format!("{why}, so stacks are native only")),
        }
    }

    #[inline]
    fn running(&mut self, frame: Object, internals: &Internals) -> Option<Running> {
        let layout = &internals.layout;
        if is_placeholder(frame, layout.calls) {
            return None;
        }
        let code = frame.follow(layout.frame.code)?;
        let summary =
            (*self.summaries.entry(code).or_insert_with(|| Summary::of(code, internals)))?;
        let offset = match layout.frame.position {
            Position::Index { at, unit } => frame.read::<i32>(at).wrapping_mul(unit),
            Position::Pointer { at } => {
                frame.read::<usize>(at).wrapping_sub(code.address() + layout.code.size) as i32
            }
        };
        (offset >= summary.start).then_some(Running { frame, code, summary, offset })
    }

    fn define(&mut self, running: &Running, internals: &Internals, log: &mut Writer) -> CodeId {
        let (function, file) = code::names(running.code, &internals.layout);
        let receiver = running.summary.receiver(running.frame, internals);
        let class =
            receiver.map(|object| String::from_utf8_lossy(object.class_name()).into_owned());
        let entry = self.defined.entry((function, file, class.unwrap_or_default()));
        *entry.or_insert_with_key(|names| {
            let (id, (function, file, class)) = (ids::code(), names.clone());
            log.write(&Code { id, function, file, class });
            id
        })
    }
}

/// The addresses of the names and constants in the source of the thread's running functions.
fn source_names() -> FxHashSet<usize> {
    let thread = interpreter::get().and_then(Interpreter::thread);
    let codes = thread.into_iter().flat_map(|(internals, _, innermost)| {
        let layout = &internals.layout;
        let frames = outwards(innermost, internals).filter(|&it| !is_placeholder(it, layout.calls));
        let codes = frames.filter_map(|frame| frame.follow(layout.frame.code));
        codes.filter(|code| code.is_a(internals.code_type)).map(move |code| (code, layout))
    });
    codes.flat_map(|(code, layout)| code::names_and_constants(code, layout)).collect()
}

#[inline]
pub(crate) fn outwards(innermost: Object, internals: &Internals) -> impl Iterator<Item = Object> {
    let previous = internals.layout.frame.previous;
    std::iter::successors(Some(innermost), move |frame| frame.follow(previous))
}

#[inline]
pub(crate) fn is_placeholder(frame: Object, calls: Calls) -> bool {
    matches!(calls, Calls::Placeholder { owner } if frame.read::<u8>(owner) >= PLACEHOLDER_OWNER)
}
