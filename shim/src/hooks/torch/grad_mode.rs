//! Whether gradients are on. Only then can an autograd graph be what keeps a tensor.

use std::mem::transmute;

use crate::resolve::Function;

static IS_ENABLED: Function = Function::new(c"_ZN3c108GradMode10is_enabledEv");

pub(super) fn is_known() -> bool {
    IS_ENABLED.address().is_some()
}

#[inline]
pub(super) fn is_on() -> bool {
    // SAFETY: this is the signature in `c10/core/GradMode.h`. It only reads a thread-local.
    IS_ENABLED.address().is_some_and(|address| unsafe {
        transmute::<usize, extern "C-unwind" fn() -> bool>(address)()
    })
}
