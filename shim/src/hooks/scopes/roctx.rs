//! ROCTX, which is plain exports of a library.

use memtrace_format::{Handle, ScopeOp};

use super::annotate;
use crate::hooks::abi::Text;
use crate::resolve::interpose;

interpose! {
    "roctxMarkA"(text: Text) -> () = |real| {
        annotate(ScopeOp::Mark, Handle(0), || text.to_string_lossy());
        // SAFETY: the program's own call.
        unsafe { real(text) }
    }
}

interpose! {
    "roctxRangePushA"(text: Text) -> i32 = |real| {
        annotate(ScopeOp::Push, Handle(0), || text.to_string_lossy());
        // SAFETY: the program's own call.
        unsafe { real(text) }
    }
}

interpose! {
    "roctxRangePop"() -> i32 = |real| {
        annotate(ScopeOp::Pop, Handle(0), String::new);
        // SAFETY: the program's own call.
        unsafe { real() }
    }
}

interpose! {
    "roctxRangeStartA"(text: Text) -> Handle = |real| {
        // SAFETY: the program's own call.
        let id = unsafe { real(text) };
        annotate(ScopeOp::Start, id, || text.to_string_lossy());
        id
    }
}

interpose! {
    "roctxRangeStop"(id: Handle) -> () = |real| {
        annotate(ScopeOp::End, id, String::new);
        // SAFETY: the program's own call.
        unsafe { real(id) }
    }
}
