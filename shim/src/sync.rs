//! Process-wide state that survives `fork`.
//!
//! A child has only the thread that forked, so a lock that another thread held stays locked for
//! ever, and `OnceLock` may wait for ever too. These cells never wait.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

use memtrace_format::Nanos;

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

/// A value that is set once. Threads that race each compute it, and one wins.
pub(crate) struct RaceCell<T>(AtomicPtr<T>, PhantomData<T>);

impl<T: Send + Sync> RaceCell<T> {
    pub(crate) const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        // SAFETY: the pointer is null or a box that lives as long as the cell.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }

    #[inline]
    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.replace(None, make()))
    }

    /// Stores `value` if the cell still holds `old`, and returns what it holds afterwards.
    #[cold]
    fn replace(&self, old: Option<&T>, value: T) -> &T {
        let old = old.map_or(ptr::null_mut(), |old| ptr::from_ref(old).cast_mut());
        let new = Box::into_raw(Box::new(value));
        match self.0.compare_exchange(old, new, Ordering::AcqRel, Ordering::Acquire) {
            // SAFETY: the box now belongs to the cell.
            Ok(_) => unsafe { &*new },
            // SAFETY: no other thread saw `new`, and the winner's box lives as long as the cell.
            Err(winner) => unsafe {
                drop(Box::from_raw(new));
                &*winner
            },
        }
    }
}

impl<T> Drop for RaceCell<T> {
    fn drop(&mut self) {
        if !self.0.get_mut().is_null() {
            // SAFETY: the box is the cell's, and nothing borrows the cell now.
            drop(unsafe { Box::from_raw(*self.0.get_mut()) });
        }
    }
}

/// A static that starts as `T::default()` in each process, a forked child included.
pub(crate) struct PerProcess<T>(RaceCell<(u32, T)>);

impl<T: Default + Send + Sync> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(RaceCell::new())
    }

    /// The value, if this process has used it. Never allocates.
    #[inline]
    pub(crate) fn if_used(&self) -> Option<&T> {
        self.0.get().filter(|(born, _)| *born == forks()).map(|(_, value)| value)
    }
}

impl<T: Default + Send + Sync> Deref for PerProcess<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        match self.0.get() {
            Some((born, value)) if *born == forks() => value,
            // The parent's value is leaked: its locks and invariants may be in any state.
            inherited => {
                inherited.into_iter().for_each(|value| keep_reachable(value));
                &self.0.replace(inherited, (forks(), T::default())).1
            }
        }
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
