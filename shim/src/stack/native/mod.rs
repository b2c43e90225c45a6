//! The native unwinder, in three tiers.
//!
//! A `memo` recognises a stack that it has seen. A new one is walked by a cache of frame rules, which
//! is filled from `.eh_frame`. A stack with a frame that has no simple rule (a signal frame, JIT
//! code, a coroutine's base) goes to the system's unwinder, which is fifty times slower than the memo.

mod arch;
mod memo;
mod modules;
mod rule;
#[cfg(test)]
mod tests;
mod thread_stack;

use std::ops::Range;

use memtrace_format::{CodeId, Place};
use rustc_hash::FxHashMap;

use self::arch::Registers;
use self::memo::Memo;
use self::modules::Modules;
pub(super) use self::modules::own_range;
use self::rule::{Kind, Rule};
use self::thread_stack::ThreadStack;
use super::digest::Digest;
use crate::loader;
use crate::log::Writer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Frame {
    /// The return address.
    pub pc: usize,
    /// The lowest address of the frame.
    sp: usize,
}

/// Stands for a stack's return addresses.
pub(super) struct Identity {
    pub digest: Digest,
    /// A small number that the stack usually has to itself, to index a cache with.
    pub slot: usize,
}

impl From<Digest> for Identity {
    fn from(digest: Digest) -> Self {
        Self { digest, slot: 0 }
    }
}

/// A frame as the log names it.
pub(super) struct Located {
    pub pc: usize,
    /// The address just past the frame, or 0 if it is not known.
    pub top: usize,
    pub place: (CodeId, Place),
}

pub(super) struct Unwinder {
    max_frames: usize,
    /// Code whose frames are left out.
    hidden: Range<usize>,
    memo: Memo,
    rules: FxHashMap<usize, Option<Rule>>,
    modules: Modules,
    stack: Option<ThreadStack>,
    unloads: u64,
    stale: bool,
    /// Of the last walk, innermost first.
    frames: Vec<Frame>,
    /// The addresses of the words that decided it.
    deciding: Vec<usize>,
}

/// Where a walk starts. It lies on the stack, so that the memo can check `fp` like any saved one.
struct Start(Registers);

impl Unwinder {
    pub(super) fn new(max_frames: usize, hidden: Range<usize>) -> Self {
        Self {
            max_frames,
            hidden,
            memo: Memo::default(),
            rules: FxHashMap::default(),
            modules: Modules::default(),
            stack: None,
            unloads: loader::unloads(),
            stale: false,
            frames: Vec::new(),
            deciding: Vec::new(),
        }
    }

    pub(super) fn change_thread(&mut self) {
        self.stack = None;
    }

    /// Whether an address that was seen before the last `identify` may now be other code.
    #[inline]
    pub(super) fn take_stale(&mut self) -> bool {
        std::mem::take(&mut self.stale)
    }

    #[inline(never)]
    pub(super) fn identify(&mut self) -> Identity {
        let unloads = loader::unloads();
        if self.unloads != unloads {
            self.unloads = unloads;
            self.forget_unloaded();
        }
        let start = Start(Registers::here());
        let start = std::hint::black_box(&start);
        let Some(stack) = self.stack_above(start) else { return self.walk_by_system().into() };
        match self.memo.find(&stack) {
            Ok(identity) => identity,
            Err(unknown) => {
                let Some(digest) = self.walk_by_rules(start, &stack) else {
                    return self.walk_by_system().into();
                };
                if !self.stale {
                    self.memo.add(unknown, &self.deciding, &stack, digest);
                }
                digest.into()
            }
        }
    }

    #[inline(always)]
    fn stack_above(&mut self, start: &Start) -> Option<ThreadStack> {
        self.stack.get_or_insert_with(ThreadStack::current).above(start.0.sp)
    }

    /// Fills in `frames`, which `identify` need not do.
    #[inline(never)]
    fn walk(&mut self) {
        let start = Start(Registers::here());
        let by_rules = self.stack_above(&start).and_then(|it| self.walk_by_rules(&start, &it));
        by_rules.unwrap_or_else(|| self.walk_by_system());
        // A tail call would take away the frame that the walk starts from.
        std::hint::black_box(&start);
    }

    #[inline(never)]
    fn walk_by_rules(&mut self, start: &Start, stack: &ThreadStack) -> Option<Digest> {
        self.frames.clear();
        self.deciding.clear();
        let (mut at, mut fp_at) =
            (Frame { pc: start.0.pc, sp: start.0.sp }, (&raw const start.0.fp).addr());
        while self.frames.len() < self.max_frames {
            let rule = self.rule(at.pc)?;
            let base = match rule.kind {
                Kind::Outermost => break,
                Kind::FromSp => at.sp,
                Kind::FromFp => self.decide(fp_at, stack)?,
            };
            let caller = rule.caller(base).filter(|caller| caller.sp > at.sp)?;
            at = Frame { pc: self.decide(caller.pc_at, stack)? & arch::CODE_BITS, sp: caller.sp };
            fp_at = caller.fp_at.unwrap_or(fp_at);
            if at.pc == 0 {
                break;
            }
            self.frames.extend((!self.hidden.contains(&at.pc)).then_some(at));
        }
        Some(self.digest())
    }

    fn decide(&mut self, address: usize, stack: &ThreadStack) -> Option<usize> {
        self.deciding.push(address);
        stack.read(address)
    }

    fn digest(&self) -> Digest {
        Digest::EMPTY.of(&self.frames, |frame| frame.pc as u64)
    }

    fn rule(&mut self, pc: usize) -> Option<Rule> {
        self.rules.get(&pc).copied().unwrap_or_else(|| self.learn(pc))
    }

    #[cold]
    fn learn(&mut self, pc: usize) -> Option<Rule> {
        // The C library, and a library opened with `RTLD_DEEPBIND`, unload without our `dlclose`.
        self.forget_unloaded();
        let tables = self.modules.find(pc).and_then(|module| module.unwind_tables());
        let rule = tables.and_then(|tables| Rule::for_return_address(pc, &tables));
        self.rules.insert(pc, rule);
        rule
    }

    #[cold]
    fn forget_unloaded(&mut self) {
        if self.modules.forget_unloaded() {
            (self.memo, self.rules) = Default::default();
            self.stale = true;
        }
    }

    #[cold]
    fn walk_by_system(&mut self) -> Digest {
        self.frames.clear();
        let add = |frame: &backtrace::Frame| {
            let (pc, sp) = (frame.ip() as usize, frame.sp() as usize);
            self.frames.extend((pc != 0 && !self.hidden.contains(&pc)).then_some(Frame { pc, sp }));
            pc != 0 && self.frames.len() < self.max_frames
        };
        // SAFETY: libgcc's unwinder is thread-safe. The crate's lock serves other systems, and
        // would not survive `fork`.
        loader::apart_from_fork(|| unsafe { backtrace::trace_unsynchronized(add) });
        self.digest()
    }

    /// This thread's frames, each in its module.
    pub(super) fn locate(&mut self, log: &mut Writer) -> Vec<Located> {
        self.walk();
        let frames = &self.frames;
        let tops = frames.iter().skip(1).map(|caller| caller.sp).chain([0]);
        let locate = |(&Frame { pc, .. }, top): (&Frame, usize)| {
            let place = match self.modules.find(pc) {
                Some(module) => module.place(pc, log),
                None => (CodeId::NONE, Place(pc as u64)),
            };
            Located { pc, top, place }
        };
        frames.iter().zip(tops).map(locate).collect()
    }
}
