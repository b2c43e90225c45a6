//! Process-wide state that survives `fork`.
//!
//! A child has only the thread that forked, so a lock that another thread held stays locked for
//! ever, and `OnceLock` may wait for ever too. `OnceBox` never waits, so the shim uses that.

use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use memtrace_format::Nanos;
use once_cell::race::OnceBox;

use crate::signals::Held;
use crate::{clock, host};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// How many times this process and its ancestors have forked since the shim was loaded.
#[inline]
pub(crate) fn forks() -> u32 {
    FORKS.load(Ordering::Relaxed)
}

pub(crate) fn note_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// Keeps a pointer to memory that is never freed, or the program's leak checker would report it.
pub(crate) fn keep_reachable<T>(memory: *const T) {
    struct Link {
        _memory: *const (),
        next: *mut Link,
    }
    static FIRST: AtomicPtr<Link> = AtomicPtr::new(ptr::null_mut());
    let link = Box::leak(Box::new(Link { _memory: memory.cast(), next: ptr::null_mut() }));
    link.next = FIRST.swap(link, Ordering::Relaxed);
}

/// A static that starts as `T::default()` in each process, a forked child included.
pub(crate) struct PerProcess<T>(OnceBox<Owned<T>>);

/// A parent's value is left as it is, since its locks and invariants may be in any state.
struct Owned<T> {
    forks: u32,
    value: T,
    child: PerProcess<T>,
}

impl<T: Default + Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceBox::new())
    }

    /// The value, if this process has used it. Never allocates.
    #[inline]
    pub(crate) fn if_used(&self) -> Option<&T> {
        let mut owned = self.0.get()?;
        while owned.forks != forks() {
            owned = owned.child.0.get()?;
        }
        Some(&owned.value)
    }

    #[cold]
    fn start(&self) -> &T {
        let new = || Box::new(Owned { forks: forks(), value: T::default(), child: Self::new() });
        let owned = self.0.get_or_init(new);
        if owned.forks == forks() { &owned.value } else { owned.child.start() }
    }
}

impl<T: Default + Send + Sync> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.if_used().unwrap_or_else(|| self.start())
    }
}

/// A lock that no signal can interrupt. The fields are dropped in this order.
pub(crate) struct Locked<'a, T> {
    guard: MutexGuard<'a, T>,
    _signals: Held,
}

impl<T> Deref for Locked<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.guard
    }
}

impl<T> DerefMut for Locked<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.guard
    }
}

/// Locks even after a panic, which `lane::with` has already reported.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> Locked<'_, T> {
    let _signals = Held::new();
    Locked { guard: mutex.lock().unwrap_or_else(PoisonError::into_inner), _signals }
}

/// Gives up on a lock that stays held: by the code that a fault has interrupted, or since a fork.
pub(crate) fn lock_soon<T>(mutex: &Mutex<T>) -> Option<Locked<'_, T>> {
    const PATIENCE: Nanos = 1_000_000_000;
    let (mut start, _signals) = (None, Held::new());
    loop {
        match mutex.try_lock() {
            Ok(guard) => return Some(Locked { guard, _signals }),
            Err(TryLockError::Poisoned(poisoned)) => {
                return Some(Locked { guard: poisoned.into_inner(), _signals });
            }
            Err(TryLockError::WouldBlock) => host::pause(),
        }
        let now = clock::elapsed();
        if now - *start.get_or_insert(now) > PATIENCE {
            return None;
        }
    }
}
