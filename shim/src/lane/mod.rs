//! A thread's way into the log.

mod thread;

use std::any::{Any, TypeId};

use memtrace_format::{LayerId, Line, Nanos, StackId};

pub(crate) use self::thread::{done, forget_after_fork, now, with, with_if_open};
use crate::config;
use crate::log::{self, Writer};
use crate::stack::Stacks;

/// A chunk of the log, with the tables that say which definitions it has written.
pub(crate) struct Lane {
    log: Writer,
    stacks: Stacks,
    /// Each is empty while it is in use.
    slots: Vec<(TypeId, Option<Box<dyn Any + Send>>)>,
}

impl Lane {
    fn new(since: Nanos) -> Option<Self> {
        Some(Self { log: log::new_writer(since)?, stacks: Stacks::new(), slots: Vec::new() })
    }

    fn change_thread(&mut self) {
        self.log.change_thread();
        self.stacks.change_thread();
    }

    #[inline]
    pub(crate) fn write(&mut self, record: &impl Line) {
        self.log.write(record);
    }

    /// The calling thread's stack, without the shim's own frames.
    #[inline]
    pub(crate) fn stack(&mut self) -> StackId {
        self.stacks.current(config::Stacks { native: true, python: true }, &mut self.log)
    }

    /// The same, and the innermost module of a model in it.
    #[inline]
    pub(crate) fn stack_and_layer(&mut self) -> (StackId, LayerId) {
        (self.stack(), self.stacks.layer(&mut self.log))
    }

    /// Its Python frames alone.
    #[inline]
    pub(crate) fn python_stack(&mut self) -> StackId {
        self.stacks.current(config::Stacks { native: false, python: true }, &mut self.log)
    }

    pub(crate) fn note(&mut self, what: &str, why: &str) {
        self.log.note(what, why);
    }

    pub(crate) fn fact(&mut self, key: &str, value: &str) {
        self.log.fact(key, value);
    }

    /// Puts every lane's buffered records on disk, for when the program may be about to die.
    pub(crate) fn flush(&mut self) {
        self.log.flush_all();
    }

    /// Runs `work` with this lane's own `T`, such as a cache of the ids that it has defined.
    pub(crate) fn with_slot<T: Any + Default + Send, R>(
        &mut self,
        work: impl FnOnce(&mut T, &mut Self) -> R,
    ) -> R {
        let found = self.slots.iter().position(|(kind, _)| *kind == TypeId::of::<T>());
        let index = found.unwrap_or(self.slots.len());
        self.slots.extend(found.is_none().then_some((TypeId::of::<T>(), None)));
        let slot = self.slots[index].1.take().and_then(|slot| slot.downcast().ok());
        let mut slot: Box<T> = slot.unwrap_or_default();
        let result = work(&mut slot, self);
        self.slots[index].1 = Some(slot);
        result
    }
}
