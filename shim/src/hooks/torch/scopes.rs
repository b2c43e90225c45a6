//! `record_function` scopes, which include each `Optimizer.step`.
//!
//! The log's scopes nest on their thread. PyTorch's nearly always do, but coroutines end theirs out
//! of order, and a future ends one on another thread.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use memtrace_format::{Scope, ScopeOp, ScopeSource, StackId};

use super::interpose::{CxxString, interpose};
use super::survey;
use crate::host::guarded;
use crate::lane::{self, Lane};
use crate::log;
use crate::signals::without_signals;
use crate::sync::{PerProcess, lock};

// Only x86-64 passes the place for a C++ result as the first argument.
#[cfg(target_arch = "x86_64")]
interpose! {
    ENTER = [
        "_ZN5torch8autograd8profiler25record_function_enter_newERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKSt8optionalIS7_E",
        "_ZN5torch8autograd8profiler25record_function_enter_newERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEERKN3c108optionalIS7_EE",
        "_ZN5torch8autograd8profiler25record_function_enter_newERKSsRKSt8optionalISsE",
        "_ZN5torch8autograd8profiler25record_function_enter_newERKSsRKN3c108optionalISsEE",
    ];
    fn real(result: *mut usize, name: CxxString, args: *const c_void) -> *mut usize {
        let returned = real();
        // SAFETY: the real function has just put an `intrusive_ptr` there, which is one pointer.
        let object = unsafe { *result };
        // Each allocation inside would otherwise block signals by system calls of its own.
        guarded(|| without_signals(|| enter(object, name.read())));
        returned
    }
}
#[cfg(not(target_arch = "x86_64"))]
pub(super) const ENTER: &[&std::ffi::CStr] = &[];

interpose! {
    END = ["_ZN2at14RecordFunction3endEv"];
    fn real(record: usize) -> () {
        real();
        if UNENDED_BITS.load(Ordering::Relaxed) & bit_of(record) != 0 {
            guarded(|| without_signals(|| end(record)));
        }
    }
}

/// A `RecordFunction` lies at most this far into the object that Python holds, after a
/// virtual table and reference counts.
const MAX_HEADER: usize = 32;

/// The scopes that have not ended, on any thread: a serial number and PyTorch's object.
static UNENDED: PerProcess<Mutex<Vec<(u64, usize)>>> = PerProcess::new();
/// Has the bit of each place where one of them may have its `RecordFunction`. Every autograd node
/// ends one too, and this spares it the lock and that lock's system calls.
static UNENDED_BITS: AtomicU64 = AtomicU64::new(0);
static SERIAL: AtomicU64 = AtomicU64::new(0);

struct Entered {
    serial: u64,
    name: String,
    pushed: bool,
}

thread_local! {
    /// Outermost first. It has no destructor, since to register one takes the loader's lock.
    static ENTERED: ManuallyDrop<RefCell<Vec<Entered>>> =
        const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    /// Whether one of them began before the process had a log.
    static BEHIND: Cell<bool> = const { Cell::new(false) };
}

fn enter(object: usize, name: String) {
    let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
    change_unended(|unended| unended.push((serial, object)));
    settle(Some(Entered { serial, name, pushed: false }));
}

fn end(record: usize) {
    let holds_record = |&(_, object): &(u64, usize)| record.wrapping_sub(object) <= MAX_HEADER;
    let ended = change_unended(|unended| {
        unended.iter().rposition(holds_record).map(|index| unended.remove(index))
    });
    if ended.is_some() {
        settle(None);
    }
}

fn change_unended<R>(change: impl FnOnce(&mut Vec<(u64, usize)>) -> R) -> R {
    let mut unended = lock(&UNENDED);
    let result = change(&mut unended);
    let places = unended.iter().flat_map(|&(_, object)| [object, object + MAX_HEADER]);
    UNENDED_BITS.store(places.fold(0, |bits, place| bits | bit_of(place)), Ordering::Relaxed);
    result
}

/// A header's two ends have all the bits that the addresses between them have.
#[inline]
fn bit_of(address: usize) -> u64 {
    1 << (address / MAX_HEADER % u64::BITS as usize)
}

/// Logs the scopes that this thread entered before the process had a log.
#[inline]
pub(super) fn log_earlier() {
    if BEHIND.get() {
        settle(None);
    }
}

/// Brings the log's scopes for this thread into line with those that are open.
#[cold]
fn settle(new: Option<Entered>) {
    ENTERED.with(|entered| {
        let Ok(mut entered) = entered.try_borrow_mut() else { return };
        let pops = drop_ended(&mut entered);
        let has_stack = new.is_some();
        entered.extend(new);
        if log::is_open() {
            survey::log_once(super::FEATURES);
        }
        let logged = lane::with_if_open(|lane| write(lane, pops, &mut entered, has_stack));
        BEHIND.set(logged.is_none() && !entered.is_empty());
        if entered.is_empty() {
            entered.shrink_to_fit();
        }
    });
}

/// Returns how many scopes the log must pop: those that ended, and any inside them.
fn drop_ended(entered: &mut Vec<Entered>) -> usize {
    let unended = lock(&UNENDED);
    let is_open = |scope: &Entered| unended.iter().any(|&(serial, _)| serial == scope.serial);
    let intact = entered.iter().take_while(|scope| is_open(scope)).count();
    let unpush = |scope: &mut Entered| usize::from(std::mem::take(&mut scope.pushed));
    let pops = entered[intact..].iter_mut().map(unpush).sum();
    entered.retain(is_open);
    pops
}

/// With `has_stack`, the innermost scope is the one that the caller is entering. Its stack tells
/// optimizers apart, so it leaves out the native frames, which change as Python specialises code.
fn write(lane: &mut Lane, pops: usize, entered: &mut [Entered], has_stack: bool) {
    let t = lane::now();
    let scope = |op| Scope { t, op, source: ScopeSource::Torch, ..Scope::default() };
    for _ in 0..pops {
        lane.write(&scope(ScopeOp::Pop));
    }
    let count = entered.len();
    for (index, open) in entered.iter_mut().enumerate().filter(|(_, open)| !open.pushed) {
        let stack =
            if has_stack && index + 1 == count { lane.python_stack() } else { StackId::NONE };
        lane.write(&Scope { stack, name: open.name.clone(), ..scope(ScopeOp::Push) });
        open.pushed = true;
    }
}
