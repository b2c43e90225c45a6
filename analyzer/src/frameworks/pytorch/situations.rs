//! Fixes for copies, streams, handles and the pool, in PyTorch's own terms.

use memtrace_format::HandleKind;

use crate::frameworks::advice::Situation;

pub(super) fn fix(situation: Situation) -> String {
    use Situation::*;
    match situation {
        PageableCopies { to_host: false } => "If this runs every step, pin the source (`pin_memory=True` on the DataLoader) and pass `non_blocking=True`.".into(),
        PageableCopies { to_host: true } => "If this runs every step, copy into a reused `torch.empty(..., pin_memory=True)`.".into(),
        TinyCopies { to_host: true } => "Each `.item()` or `.cpu()` waits for the device. Stack the values there, and fetch them once.".into(),
        TinyCopies { to_host: false } => "Build one tensor on the host and move it once, or create constants on the device before the loop.".into(),
        StrayContext { home } => format!("Call `torch.cuda.set_device({home})` before this line, and give `torch.load` a `map_location`. Or show each rank only its own card, with CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES."),
        Race { earlier, later } => format!("Record an event on {earlier} after the earlier access, and make {later} wait for it (`wait_stream` in PyTorch). Or put both on one stream."),
        RaceOnReuse => "Call `tensor.record_stream(stream)` on a tensor that a stream other than its own uses, and `stream.wait_stream(...)` before a side stream first uses a new one.".into(),
        CacheInCapture => "The pool cannot release its cache during a graph capture. Call `torch.cuda.empty_cache()` just before the capture.".into(),
        IdleCache(bytes) => format!("The pool releases its cache only for its own requests. Call `torch.cuda.empty_cache()` before this line, or make this call earlier: {bytes} lay idle."),
        GraphPools => "Let graphs that never run at once share a pool (`torch.cuda.graph(g, pool=first.pool())`), capture the largest first, or delete those that are no longer replayed.".into(),
        PoolLimit(bytes) => format!("The driver was never asked: the pool stopped at {bytes} reserved. Raise or remove `set_per_process_memory_fraction` or `per_process_memory_fraction`."),
        NeedlessFlush => "Remove that `empty_cache()`: it gives no memory to this process's tensors.".into(),
        KeptHandles { kind: HandleKind::Event, .. } => "Something keeps each `torch.cuda.Event`, such as a list. Drop each once it has been waited for, and of a timing keep only the number from `elapsed_time()`. Or create them once before the loop and record them again.".into(),
        KeptHandles { kind: HandleKind::Graph | HandleKind::GraphExec, is_compiled: true } => "`torch.compile` records a CUDA graph for each new shape of its inputs. Pad them to a few sizes, or use a mode without CUDA graphs.".into(),
        KeptHandles { kind: HandleKind::Graph | HandleKind::GraphExec, .. } => "Something keeps each `torch.cuda.CUDAGraph`. Capture once and `replay()` it with new data copied into its inputs, or drop each graph when it is no longer replayed.".into(),
        KeptHandles { .. } => situation.general_fix(),
        FlushEachStep => "The pool's cache is emptied here and refilled in the next step. If this is `empty_cache()`, remove it: it gives no memory to this process's tensors.".into(),
    }
}
