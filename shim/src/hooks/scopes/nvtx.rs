//! NVTX. It is compiled into each module that uses it, so there is nothing to interpose: each copy
//! loads the library that `NVTX_INJECTION64_PATH` names, and lets it fill in a table of callbacks.

use std::ffi::{CStr, CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use memtrace_format::{Handle, ScopeOp};
use rustc_hash::FxHashSet;

use super::annotate;
use crate::hooks::abi::*;
use crate::host::guarded;
use crate::lane::Lane;
use crate::loader::{Memory, Object};
use crate::process;
use crate::sync::{PerProcess, lock};

const VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// What a push or a pop returns when no tool is attached.
const NO_PUSH_POP_TRACKING: i32 = -2;

#[used]
#[unsafe(link_section = ".init_array")]
static OFFER: extern "C" fn() = offer;

static ANOTHER_TOOL: AtomicBool = AtomicBool::new(false);

/// Names the shim as NVTX's tool, unless another has been named.
extern "C" fn offer() {
    guarded(|| {
        // SAFETY: a constructor runs when nothing else can be unloaded.
        let memory = unsafe { Memory::direct() };
        let path = Object::shim(memory).map(|shim| shim.path()).unwrap_or_default();
        let Ok(shim) = std::path::absolute(OsStr::from_bytes(&path)) else { return };
        match std::env::var_os(VARIABLE).filter(|tool| !tool.is_empty()) {
            None => process::environment::set(VARIABLE, shim),
            Some(tool) => {
                ANOTHER_TOOL.store(Path::new(&tool).file_name() != shim.file_name(), Relaxed);
            }
        }
    });
}

pub(in crate::hooks) fn note_another_tool(lane: &mut Lane) {
    if ANOTHER_TOOL.load(Relaxed) {
        lane.note("NVTX ranges", "NVTX_INJECTION64_PATH names another tool, and NVTX allows one");
    }
}

#[repr(C)]
struct Callbacks {
    size: usize,
    get_module: unsafe extern "C" fn(u32, &mut In<Out<usize>>, &mut u32) -> i32,
}

/// Returns 0 for failure, after which that copy of NVTX does nothing.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjectionNvtx2(
    get_table: extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> i32 {
    macro_rules! callbacks {
        ($($id:ident => $function:expr,)*) => { &[$(($id, $function as *const () as usize)),*] };
    }
    let Some(callbacks) = get_table(NVTX_ETID_CALLBACKS) else { return 0 };
    let install = |module, functions: &[(u32, usize)]| {
        let (mut table, mut size) = (In::NULL, 0);
        // SAFETY: the table is NVTX's own, and is long enough to hold this function.
        let found = callbacks.size >= size_of::<Callbacks>()
            && unsafe { (callbacks.get_module)(module, &mut table, &mut size) } != 0;
        for &(id, function) in functions.iter().filter(|_| found) {
            // SAFETY: the table has `size` slots.
            let mut slots = table.each(unsafe { Count::new(size) });
            slots.nth(id as usize).inspect(|slot| slot.set(function));
        }
        found
    };
    let core = install(
        NVTX_CB_MODULE_CORE,
        callbacks! {
            NVTX_CBID_CORE_MarkEx => mark::<Attributes>,
            NVTX_CBID_CORE_MarkA => mark::<Text>,
            NVTX_CBID_CORE_MarkW => mark::<WideText>,
            NVTX_CBID_CORE_RangeStartEx => start::<Attributes>,
            NVTX_CBID_CORE_RangeStartA => start::<Text>,
            NVTX_CBID_CORE_RangeStartW => start::<WideText>,
            NVTX_CBID_CORE_RangeEnd => end,
            NVTX_CBID_CORE_RangePushEx => push::<Attributes>,
            NVTX_CBID_CORE_RangePushA => push::<Text>,
            NVTX_CBID_CORE_RangePushW => push::<WideText>,
            NVTX_CBID_CORE_RangePop => pop,
        },
    );
    install(
        NVTX_CB_MODULE_CORE2,
        callbacks! {
            NVTX_CBID_CORE2_DomainMarkEx => domain_mark,
            NVTX_CBID_CORE2_DomainRangeStartEx => domain_start,
            NVTX_CBID_CORE2_DomainRangeEnd => domain_end,
            NVTX_CBID_CORE2_DomainRangePushEx => domain_push,
            NVTX_CBID_CORE2_DomainRangePop => domain_pop,
            NVTX_CBID_CORE2_DomainRegisterStringA => register::<Text>,
            NVTX_CBID_CORE2_DomainRegisterStringW => register::<WideText>,
            NVTX_CBID_CORE2_DomainCreateA => create_domain,
            NVTX_CBID_CORE2_DomainCreateW => intern::<WideText>,
        },
    );
    core.into()
}

type Attributes = In<nvtxEventAttributes_t>;

trait Message: Copy {
    fn text(self) -> String;
}

impl Message for Text {
    fn text(self) -> String {
        self.to_string_lossy()
    }
}

impl Message for WideText {
    fn text(self) -> String {
        self.to_string_lossy()
    }
}

impl Message for Attributes {
    fn text(self) -> String {
        match self.get().map(|event| (event.messageType, event.message)) {
            Some((NVTX_MESSAGE_TYPE_ASCII | NVTX_MESSAGE_TYPE_REGISTERED, text)) => text.text(),
            // SAFETY: that is its tag.
            Some((NVTX_MESSAGE_TYPE_UNICODE, text)) => unsafe { text.wide() }.text(),
            _ => String::new(),
        }
    }
}

extern "C" fn mark<M: Message>(message: M) {
    annotate(ScopeOp::Mark, Handle(0), || message.text());
}

extern "C" fn start<M: Message>(message: M) -> Handle {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let id = Handle(LAST.fetch_add(1, Relaxed) + 1);
    annotate(ScopeOp::Start, id, || message.text());
    id
}

extern "C" fn end(id: Handle) {
    annotate(ScopeOp::End, id, String::new);
}

extern "C" fn push<M: Message>(message: M) -> i32 {
    annotate(ScopeOp::Push, Handle(0), || message.text());
    NO_PUSH_POP_TRACKING
}

extern "C" fn pop() -> i32 {
    domain_pop(Handle(0))
}

extern "C" fn domain_mark(_: Handle, event: Attributes) {
    mark(event);
}

extern "C" fn domain_start(_: Handle, event: Attributes) -> Handle {
    start(event)
}

extern "C" fn domain_end(_: Handle, id: Handle) {
    end(id);
}

extern "C" fn domain_push(domain: Handle, event: Attributes) -> i32 {
    annotate(ScopeOp::Push, domain, || event.text());
    NO_PUSH_POP_TRACKING
}

extern "C" fn domain_pop(domain: Handle) -> i32 {
    annotate(ScopeOp::Pop, domain, String::new);
    NO_PUSH_POP_TRACKING
}

/// With a domain, XLA would name each pass of its compiler and each kernel. With none it goes on as
/// it does with no tool.
extern "C" fn create_domain(name: Text) -> Handle {
    let mut is_xlas = false;
    guarded(|| is_xlas = name.text() == "TSL");
    if is_xlas { Handle(0) } else { intern(name) }
}

extern "C" fn register<M: Message>(_: Handle, message: M) -> Handle {
    intern(message)
}

/// The handle of a domain or a registered string is the address of a copy that is never freed.
extern "C" fn intern<M: Message>(message: M) -> Handle {
    static ALL: PerProcess<Mutex<FxHashSet<&'static CStr>>> = PerProcess::new();
    let mut handle = Handle(0);
    guarded(|| {
        let text = CString::new(message.text()).unwrap_or_default();
        let mut all = lock(&ALL);
        let kept = all.get(text.as_c_str()).copied().unwrap_or_else(|| Box::leak(text.into()));
        all.insert(kept);
        handle = Handle(kept.as_ptr() as u64);
    });
    handle
}
