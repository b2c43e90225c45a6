//! The allocator's settings, which a script can change while it runs.

use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use memtrace_format::Fact;

use super::interpose::{CxxString, interpose};
use crate::host::guarded;
use crate::lane;
use crate::sync::{PerProcess, lock};

interpose! {
    PARSE = [
        "_ZN3c1016CachingAllocator26AcceleratorAllocatorConfig9parseArgsERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
    ];
    fn real(config: *mut c_void, settings: CxxString) -> () {
        real();
        guarded(|| remember(settings.read()))
    }

    SET = [
        "_ZN3c104cuda20CUDACachingAllocator20setAllocatorSettingsERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
        "_ZN3c104cuda20CUDACachingAllocator20setAllocatorSettingsERKSs",
        "_ZN3c103hip19HIPCachingAllocator20setAllocatorSettingsERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
        "_ZN3c103hip19HIPCachingAllocator20setAllocatorSettingsERKSs",
    ];
    fn real(settings: CxxString) -> () {
        real();
        guarded(|| remember(settings.read()))
    }
}

/// Settings wait for the next tensor, since there may be no log yet.
static WAITING: PerProcess<Mutex<Vec<String>>> = PerProcess::new();
static ANY_WAITING: AtomicBool = AtomicBool::new(false);

fn remember(settings: String) {
    let mut waiting = lock(&WAITING);
    if waiting.last() != Some(&settings) {
        waiting.push(settings);
    }
    ANY_WAITING.store(true, Ordering::Relaxed);
}

#[inline]
pub(super) fn log_changes() {
    if ANY_WAITING.load(Ordering::Relaxed) && ANY_WAITING.swap(false, Ordering::Relaxed) {
        lane::with(|lane| {
            let waiting = std::mem::take(&mut *lock(&WAITING));
            for value in waiting {
                lane.write(&Fact { key: "alloc_conf".into(), value });
            }
        });
    }
}
