//! What the hooks of a framework's pool share: its records, and the calls that workers serve.

pub(super) mod bfc;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use memtrace_format::{Address, PoolId, Scope, ScopeOp, ScopeSource, Stream};
use memtrace_format::{Tensor, TensorFree, TensorOom};

use crate::host::guarded;
use crate::lane::{self, Lane};
use crate::stack::python;
use crate::sync::{PerProcess, lock_soon};

#[derive(Clone, Copy)]
pub(super) struct Pool {
    id: PoolId,
    /// Its key in the log.
    framework: &'static str,
    name: &'static str,
}

/// Each pool that has been found, and why it is not hooked if it is not. An import is no use of a
/// GPU, so this waits for the log to open.
static NEWS: Mutex<Vec<(Pool, Option<&'static str>)>> = Mutex::new(Vec::new());
static NEWS_COUNT: AtomicUsize = AtomicUsize::new(0);
static WRITTEN: PerProcess<AtomicUsize> = PerProcess::new();

#[inline]
pub(super) fn write_news(lane: &mut Lane) {
    let count = NEWS_COUNT.load(Relaxed);
    if count > 0 && WRITTEN.load(Relaxed) < count {
        let Some(news) = lock_soon(&NEWS) else { return };
        for &(Pool { id, framework, name }, trouble) in
            news.iter().skip(WRITTEN.swap(news.len(), Relaxed))
        {
            match trouble {
                None => lane.write(&memtrace_format::Pool {
                    id,
                    framework: framework.into(),
                    kind: None,
                }),
                Some(why) => lane.note(&format!("{name}'s pool"), why),
            }
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    pub dev: u32,
    pub stream: Stream,
    pub bytes: u64,
}

impl Pool {
    /// `number` must differ from every other framework's. PyTorch's is 0.
    pub const fn new(number: u32, framework: &'static str, name: &'static str) -> Self {
        Self { id: PoolId::new(number).expect("an id has few bits"), framework, name }
    }

    /// Says whether it has been hooked, or why not.
    pub fn announce(self, outcome: Result<(), &'static str>) {
        if let Some(mut news) = lock_soon(&NEWS) {
            news.push((self, outcome.err()));
            NEWS_COUNT.store(news.len(), Relaxed);
        }
    }

    /// `size` is that of the block, as the pool counts it.
    pub fn allocated(self, Request { dev, stream, bytes }: Request, ptr: Address, size: u64) {
        let t = lane::now();
        lane::with(|lane| {
            write_news(lane);
            let (stack, pool, requested) = (lane.stack(), self.id, bytes);
            lane.write(&Tensor {
                t,
                stack,
                dev,
                stream,
                ptr,
                size,
                requested,
                pool,
                ..Tensor::default()
            });
        });
    }

    pub fn freed(self, dev: u32, ptr: Address) {
        let t = lane::now();
        lane::with_if_open(|lane| {
            let stack = lane.stack();
            lane.write(&TensorFree { t, stack, dev, ptr, gc: python::is_collecting() });
        });
    }

    pub fn refused(self, Request { dev, stream, bytes }: Request) {
        let t = lane::now();
        lane::with(|lane| {
            write_news(lane);
            let (stack, pool) = (lane.stack(), self.id);
            lane.write(&TensorOom {
                t,
                stack,
                dev,
                stream,
                size: bytes,
                pool,
                ..TensorOom::default()
            });
            lane.flush();
        });
    }
}

/// A call whose work other threads may do. It ends when this is dropped.
pub(super) struct Execution;

impl Execution {
    pub fn begin(name: impl FnOnce() -> String) -> Option<Self> {
        let mut text = None;
        guarded(|| text = crate::log::is_open().then(name));
        let (name, t) = (text?, lane::now());
        lane::with_if_open(|lane| {
            let stack = lane.python_stack();
            lane.write(&Scope { t, stack, name, ..scope(ScopeOp::Push) });
            Self
        })
    }
}

impl Drop for Execution {
    fn drop(&mut self) {
        let t = lane::now();
        lane::with_if_open(|lane| lane.write(&Scope { t, ..scope(ScopeOp::Pop) }));
    }
}

fn scope(op: ScopeOp) -> Scope {
    Scope { op, source: ScopeSource::Execution, ..Scope::default() }
}
