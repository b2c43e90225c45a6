//! Turns the calling thread's stack into an id, and writes each distinct stack once.

mod digest;
mod known;
mod merge;
mod native;
pub(crate) mod python;
mod reentry;

use memtrace_format::{LayerId, StackId};

use self::digest::Digest;
use self::known::Known;
use self::native::Identity;
pub(crate) use self::reentry::{Reentry, reentry};
use crate::config::{self, Config};
use crate::log::Writer;

/// One lane's unwinder and the stacks that it has defined.
pub(crate) struct Stacks {
    config: &'static Config,
    native: native::Unwinder,
    python: python::Walker,
    python_key: Vec<u64>,
    known: Known,
}

impl Stacks {
    pub(crate) fn new() -> Self {
        let config = config::get();
        Self {
            config,
            native: native::Unwinder::new(config.stack_depth, native::own_range()),
            python: python::Walker::default(),
            python_key: Vec::new(),
            known: Known::default(),
        }
    }

    /// To be called on the thread that the lane has passed to.
    pub(crate) fn change_thread(&mut self) {
        self.native.change_thread();
    }

    #[inline]
    pub(crate) fn current(&mut self, wanted: config::Stacks, log: &mut Writer) -> StackId {
        let native = wanted.native && self.config.stacks.native;
        let Identity { mut digest, slot, next_slot } =
            if native { self.native.identify() } else { Digest::EMPTY.into() };
        if self.native.take_stale() {
            self.known.forget_all();
        }
        self.known.expect(next_slot);
        self.python_key.clear();
        if wanted.python && self.config.stacks.python {
            self.python.key(self.config.stack_depth, &mut self.python_key, log);
            digest = digest.of(&self.python_key, |word| *word);
        }
        self.known.id(digest, slot, log, |log| {
            let python = match self.python_key.is_empty() {
                true => Vec::new(),
                false => self.python.frames(self.config.stack_depth, log),
            };
            let native = if native { self.native.locate(log) } else { Vec::new() };
            merge::merge(&native, &python, |pc| self.python.is_eval(pc))
        })
    }

    /// For the stack that `current` has just given, with its Python frames.
    #[inline]
    pub(crate) fn layer(&mut self, log: &mut Writer) -> LayerId {
        self.python.layer(log)
    }
}
