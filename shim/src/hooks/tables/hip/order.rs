//! Streams, events and waits.

use crate::hooks::tables::*;

hooks! {
    layer Hip;

    // Streams and events
    hipStreamCreate(stream: Out<RawStream>) { after create_stream(stream, 0) }
    hipStreamCreateWithFlags(stream: Out<RawStream>, flags: u32) {
        after create_stream(stream, flags)
    }
    hipStreamCreateWithPriority(stream: Out<RawStream>, flags: u32, priority: i32) {
        after create_stream(stream, flags)
    }
    hipExtStreamCreateWithCUMask(stream: Out<RawStream>, count: u32, mask: In<u32>) {
        after create_stream(stream, 0)
    }
    hipStreamDestroy(on: RawStream) {
        before destroy(Stream, on.handle()); after destroy_stream(on)
    }
    hipEventCreate(event: Out<Handle>) { after create_event(event, 0) }
    hipEventCreateWithFlags(event: Out<Handle>, flags: u32) {
        after create_event(event, flags)
    }
    hipEventDestroy(event: Handle) {
        before destroy(Event, event); after order(EventDestroy, None, event)
    }
    hipEventRecord | hipEventRecord_spt(event: Handle, on: RawStream) {
        after order(EventRecord, Some(on), event)
    }
    hipEventRecordWithFlags(event: Handle, on: RawStream, flags: u32) {
        after order(EventRecord, Some(on), event)
    }
    hipStreamWaitEvent | hipStreamWaitEvent_spt(on: RawStream, event: Handle, flags: u32) {
        after order(StreamWait, Some(on), event)
    }

    // Waits. A query that succeeds orders work as a wait does.
    hipStreamSynchronize | hipStreamSynchronize_spt | hipStreamQuery | hipStreamQuery_spt(
        on: RawStream
    ) { after wait(StreamSync, Some(on), NO_EVENT) }
    hipEventSynchronize | hipEventQuery(event: Handle) { after wait(EventSync, None, event) }
    hipDeviceSynchronize | hipCtxSynchronize() { after wait(DeviceSync, None, NO_EVENT) }

    // Ordering that the log cannot describe
    hipIpcOpenEventHandle(event: Out<Handle>, token: IpcHandle) {
        after create(Event, event); after unfollowed()
    }
    hipStreamWaitValue32(on: RawStream, ptr: Address, value: u32, flags: u32, mask: u32) {
        after unfollowed()
    }
    hipStreamWaitValue64(on: RawStream, ptr: Address, value: u64, flags: u32, mask: u64) {
        after unfollowed()
    }
    hipStreamWriteValue32(on: RawStream, ptr: Address, value: u32, flags: u32) {
        after unfollowed()
    }
    hipStreamWriteValue64(on: RawStream, ptr: Address, value: u64, flags: u32) {
        after unfollowed()
    }
    hipStreamBatchMemOp(on: RawStream, count: u32, operations: In<u8>, flags: u32) {
        after unfollowed()
    }
    hipWaitExternalSemaphoresAsync | hipSignalExternalSemaphoresAsync(
        semaphores: In<u8>, params: In<u8>, count: u32, on: RawStream
    ) { after unfollowed() }
    hipLaunchHostFunc | hipLaunchHostFunc_spt(on: RawStream, function: Address, data: Address) {
        after unfollowed()
    }
    hipStreamAddCallback | hipStreamAddCallback_spt(
        on: RawStream, function: Address, data: Address, flags: u32
    ) { after unfollowed() }
}
