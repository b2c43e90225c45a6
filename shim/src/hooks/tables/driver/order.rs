//! Streams, events and waits.

use crate::hooks::tables::*;

hooks! {
    layer Driver;

    // Streams and events
    cuStreamCreate(stream: Out<RawStream>, flags: u32) { after create_stream(stream, flags) }
    cuStreamCreateWithPriority(stream: Out<RawStream>, flags: u32, priority: i32) {
        after create_stream(stream, flags)
    }
    cuGreenCtxStreamCreate(stream: Out<RawStream>, context: Handle, flags: u32, priority: i32) {
        after create_stream(stream, flags)
    }
    cuStreamDestroy | cuStreamDestroy_v2(on: RawStream) {
        before destroy(Stream, on.handle()); after destroy_stream(on)
    }
    cuEventCreate(event: Out<Handle>, flags: u32) { after create_event(event, flags) }
    cuEventDestroy | cuEventDestroy_v2(event: Handle) {
        before destroy(Event, event); after order(EventDestroy, None, event)
    }
    cuEventRecord | cuEventRecord_ptsz(event: Handle, on: RawStream) {
        after order(EventRecord, Some(on), event)
    }
    cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz(event: Handle, on: RawStream, flags: u32) {
        after order(EventRecord, Some(on), event)
    }
    cuStreamWaitEvent | cuStreamWaitEvent_ptsz(on: RawStream, event: Handle, flags: u32) {
        after order(StreamWait, Some(on), event)
    }

    // Waits. A query that succeeds orders work as a wait does.
    cuStreamSynchronize | cuStreamSynchronize_ptsz | cuStreamQuery | cuStreamQuery_ptsz(
        on: RawStream
    ) { after wait(StreamSync, Some(on), NO_EVENT) }
    cuEventSynchronize | cuEventQuery(event: Handle) { after wait(EventSync, None, event) }
    cuCtxSynchronize() { after wait(DeviceSync, None, NO_EVENT) }
    cuCtxSynchronize_v2(context: Handle) { after wait_for_context(context) }

    // Ordering that the log cannot describe
    cuIpcOpenEventHandle(event: Out<Handle>, token: IpcHandle) {
        after create(Event, event); after unfollowed()
    }
    cuCtxRecordEvent | cuCtxWaitEvent | cuGreenCtxRecordEvent | cuGreenCtxWaitEvent(
        context: Handle, event: Handle
    ) { after unfollowed() }
    cuStreamWaitValue32 | cuStreamWaitValue32_ptsz | cuStreamWaitValue32_v2
    | cuStreamWaitValue32_v2_ptsz | cuStreamWriteValue32 | cuStreamWriteValue32_ptsz
    | cuStreamWriteValue32_v2 | cuStreamWriteValue32_v2_ptsz(
        on: RawStream, ptr: Address, value: u32, flags: u32
    ) { after unfollowed() }
    cuStreamWaitValue64 | cuStreamWaitValue64_ptsz | cuStreamWaitValue64_v2
    | cuStreamWaitValue64_v2_ptsz | cuStreamWriteValue64 | cuStreamWriteValue64_ptsz
    | cuStreamWriteValue64_v2 | cuStreamWriteValue64_v2_ptsz(
        on: RawStream, ptr: Address, value: u64, flags: u32
    ) { after unfollowed() }
    cuStreamBatchMemOp | cuStreamBatchMemOp_ptsz | cuStreamBatchMemOp_v2
    | cuStreamBatchMemOp_v2_ptsz(on: RawStream, count: u32, operations: In<u8>, flags: u32) {
        after unfollowed()
    }
    cuWaitExternalSemaphoresAsync | cuWaitExternalSemaphoresAsync_ptsz
    | cuSignalExternalSemaphoresAsync | cuSignalExternalSemaphoresAsync_ptsz(
        semaphores: In<u8>, params: In<u8>, count: u32, on: RawStream
    ) { after unfollowed() }
    cuLaunchHostFunc | cuLaunchHostFunc_ptsz(on: RawStream, function: Address, data: Address) {
        after unfollowed()
    }
    cuLaunchHostFunc_v2 | cuLaunchHostFunc_v2_ptsz | cuStreamAddCallback | cuStreamAddCallback_ptsz(
        on: RawStream, function: Address, data: Address, flags: u32
    ) { after unfollowed() }
}
