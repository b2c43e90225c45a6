//! The native unwinder: a cache of frame rules by return address, filled from `.eh_frame`.
//!
//! A stack with a frame that has no simple rule (a signal frame, JIT code, a coroutine's base) goes
//! to the system's unwinder instead, which is ten times slower.

mod arch;
mod cache;
mod modules;
mod rule;
#[cfg(test)]
mod tests;
mod thread_stack;

use memtrace_format::{CodeId, Place};

use self::arch::Registers;
use self::cache::RuleCache;
use self::modules::Modules;
use self::rule::{Kind, Rule};
use self::thread_stack::ThreadStack;
use crate::loader;
use crate::log::Writer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Frame {
    /// The return address.
    pub pc: usize,
    /// The lowest address of the frame.
    sp: usize,
}

/// A frame as the log names it.
pub(super) struct Located {
    pub pc: usize,
    /// The address just past the frame, or 0 if it is not known.
    pub top: usize,
    pub place: (CodeId, Place),
}

pub(super) struct Unwinder {
    rules: RuleCache,
    modules: Modules,
    stack: Option<ThreadStack>,
    unloads: u64,
    stale: bool,
    frames: Box<[Frame]>,
    count: usize,
}

/// Why the walk by cached rules stopped short.
#[derive(Debug, PartialEq)]
enum Stop {
    Uncached(usize),
    Unusual,
}

impl Unwinder {
    pub(super) fn new(max_frames: usize) -> Self {
        Self {
            rules: RuleCache::default(),
            modules: Modules::default(),
            stack: None,
            unloads: loader::unloads(),
            stale: false,
            frames: vec![Frame::default(); max_frames].into(),
            count: 0,
        }
    }

    pub(super) fn change_thread(&mut self) {
        self.stack = None;
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.count = 0;
    }

    /// The frames of the last walk, innermost first.
    #[inline]
    pub(super) fn frames(&self) -> &[Frame] {
        &self.frames[..self.count]
    }

    /// Whether an address that was seen before the last walk may now be other code.
    #[inline]
    pub(super) fn take_stale(&mut self) -> bool {
        std::mem::take(&mut self.stale)
    }

    #[inline(always)]
    pub(super) fn walk(&mut self) {
        if self.walk_by_rules().is_err() {
            self.walk_by_system();
        }
    }

    #[inline(always)]
    fn walk_by_rules(&mut self) -> Result<(), Stop> {
        let unloads = loader::unloads();
        if self.unloads != unloads {
            self.unloads = unloads;
            self.forget_unloaded();
        }
        let mut registers = Registers::here();
        let stack = self.stack.get_or_insert_with(ThreadStack::current);
        let stack = stack.above(registers.sp).ok_or(Stop::Unusual)?;
        self.count = 0;
        loop {
            match self.follow_cached(&mut registers, &stack) {
                Err(Stop::Uncached(pc)) => self.learn(pc),
                done => return done,
            }
        }
    }

    /// Adds the callers of the frame at `from`, and leaves `from` where it stopped.
    #[inline(never)]
    fn follow_cached(&mut self, from: &mut Registers, stack: &ThreadStack) -> Result<(), Stop> {
        let (mut at, mut count) = (*from, self.count);
        let result = loop {
            let Some(frame) = self.frames.get_mut(count) else { break Ok(()) };
            let Some(rule) = self.rules.get(at.pc) else { break Err(Stop::Uncached(at.pc)) };
            match rule.caller(at, |address| stack.read(address)) {
                Some(caller) if caller.pc != 0 => at = caller,
                None if rule.kind != Kind::Outermost => break Err(Stop::Unusual),
                _ => break Ok(()),
            }
            *frame = Frame { pc: at.pc, sp: at.sp };
            count += 1;
        };
        (*from, self.count) = (at, count);
        result
    }

    #[cold]
    fn learn(&mut self, pc: usize) {
        // The C library, and a library opened with `RTLD_DEEPBIND`, unload without our `dlclose`.
        self.forget_unloaded();
        let tables = self.modules.find(pc).and_then(|module| module.unwind_tables());
        let rule = tables.and_then(|tables| Rule::for_return_address(pc, &tables));
        self.rules.insert(pc, rule.unwrap_or(Rule::UNUSUAL));
    }

    #[cold]
    fn forget_unloaded(&mut self) {
        if self.modules.forget_unloaded() {
            self.rules = RuleCache::default();
            self.stale = true;
        }
    }

    #[cold]
    fn walk_by_system(&mut self) {
        self.count = 0;
        let add = |frame: &backtrace::Frame| {
            let pc = frame.ip() as usize;
            let Some(slot) = self.frames.get_mut(self.count).filter(|_| pc != 0) else {
                return false;
            };
            *slot = Frame { pc, sp: frame.sp() as usize };
            self.count += 1;
            true
        };
        // SAFETY: libgcc's unwinder is thread-safe. The crate's lock serves other systems, and
        // would not survive `fork`.
        loader::apart_from_fork(|| unsafe { backtrace::trace_unsynchronized(add) });
    }

    /// The innermost `depth` frames of the last walk that are not the shim's, each in its module.
    pub(super) fn locate(&mut self, depth: usize, log: &mut Writer) -> Vec<Located> {
        let frames = &self.frames[..self.count];
        let tops = frames.iter().skip(1).map(|caller| caller.sp).chain([0]);
        let locate = |(&Frame { pc, .. }, top): (&Frame, usize)| {
            let place = match self.modules.find(pc) {
                Some(module) if module.is_shim() => return None,
                Some(module) => module.place(pc, log),
                None => (CodeId::NONE, Place(pc as u64)),
            };
            Some(Located { pc, top, place })
        };
        frames.iter().zip(tops).filter_map(locate).take(depth).collect()
    }
}
