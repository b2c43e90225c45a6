//! The native unwinder, in three tiers.
//!
//! A `memo` recognises a stack that it has seen. A new one is walked by a cache of frame rules, which
//! is filled from `.eh_frame`. A stack with a frame that has no simple rule, such as a signal frame,
//! goes to libgcc. That is far slower, and checks no address before it reads it.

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
use self::thread_stack::{OtherStack, ThreadStack};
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
    /// That of the stack which is likely to come next.
    pub next_slot: usize,
}

impl From<Digest> for Identity {
    fn from(digest: Digest) -> Self {
        Self { digest, slot: 0, next_slot: 0 }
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

type Read<'a> = &'a mut dyn FnMut(usize) -> Option<usize>;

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
        let stack = self.stack.get_or_insert_with(ThreadStack::current).above(start.0.sp);
        let Some(stack) = stack else { return self.walk_any_stack(start).into() };
        match self.memo.find(&stack) {
            Ok(identity) => identity,
            Err(unknown) => {
                let Some(digest) = self.walk_by_rules(start, &mut |at| stack.read(at)) else {
                    return self.walk_by_system().into();
                };
                if !self.stale {
                    self.memo.add(unknown, &self.deciding, &stack, digest);
                }
                digest.into()
            }
        }
    }

    /// Fills in `frames`, which `identify` need not do.
    #[inline(never)]
    fn walk(&mut self) {
        let start = Start(Registers::here());
        self.walk_any_stack(&start);
        // A tail call would take away the frame that the walk starts from.
        std::hint::black_box(&start);
    }

    /// Suits any stack, at the cost of a system call for each page.
    #[inline(never)]
    fn walk_any_stack(&mut self, start: &Start) -> Digest {
        let mut stack = OtherStack::default();
        self.walk_by_rules(start, &mut |at| stack.read(at)).unwrap_or_else(|| self.walk_by_system())
    }

    /// `None` at a frame that needs libgcc. A word that `read` refuses ends the stack.
    #[inline(never)]
    fn walk_by_rules(&mut self, start: &Start, read: Read) -> Option<Digest> {
        self.frames.clear();
        self.deciding.clear();
        let mut at = Frame { pc: start.0.pc, sp: start.0.sp };
        let mut fp_at = (&raw const start.0.fp).addr();
        while self.frames.len() < self.max_frames {
            let rule = self.rule(at.pc)?;
            let Some(caller) = self.step(at, &mut fp_at, rule, read) else { break };
            at = caller;
            self.frames.extend((!self.hidden.contains(&at.pc)).then_some(at));
        }
        Some(self.digest())
    }

    fn step(&mut self, at: Frame, fp_at: &mut usize, rule: Rule, read: Read) -> Option<Frame> {
        let mut decide = |address| {
            self.deciding.push(address);
            read(address)
        };
        let base = match rule.kind {
            Kind::Outermost => return None,
            Kind::FromSp => at.sp,
            Kind::FromFp => decide(*fp_at)?,
        };
        let caller = rule.caller(base).filter(|caller| caller.sp > at.sp)?;
        *fp_at = caller.fp_at.unwrap_or(*fp_at);
        let pc = decide(caller.pc_at)? & arch::CODE_BITS;
        (pc != 0).then_some(Frame { pc, sp: caller.sp })
    }

    fn digest(&self) -> Digest {
        Digest::EMPTY.of(&self.frames, |frame| frame.pc as u64)
    }

    fn rule(&mut self, pc: usize) -> Option<Rule> {
        self.rules.get(&pc).copied().unwrap_or_else(|| self.learn(pc))
    }

    #[cold]
    fn learn(&mut self, pc: usize) -> Option<Rule> {
        // The C library unloads its own plug-ins without our `dlclose`.
        if self.modules.is_out_of_date(pc) {
            self.forget_unloaded();
        }
        let rule = match self.modules.find(pc) {
            Some(module) => module.unwind_tables().and_then(|it| Rule::for_return_address(pc, &it)),
            None if is_registered(pc) => None,
            // At the base of a coroutine this may be no address at all, and libgcc would read it.
            None => Some(Rule::OUTERMOST),
        };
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
        loader::in_system_unwinder(|| unsafe { backtrace::trace_unsynchronized(add) });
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

/// Whether a JIT compiler has given libgcc a table for this return address.
fn is_registered(pc: usize) -> bool {
    unsafe extern "C" {
        fn _Unwind_Find_FDE(pc: usize, bases: *mut [usize; 3]) -> usize;
    }
    // SAFETY: it only searches tables for the address, and fills in the three bases.
    loader::in_system_unwinder(|| unsafe { _Unwind_Find_FDE(pc - 1, &mut [0; 3]) }) != 0
}
