// Writes a buffer on one stream and reads it on another. argv[1] says what happens in between.
#include "either.h"

#define IS(name) (!strcmp(argv[1], name))

static void mark(const char *name, const char *mode, void *at, int size, const Stream *stream) {
    char text[200];
    int length = sprintf(text, "sanitizer-op: name=%s;%s=x:%p:%d", name, mode, at, size);
    if (stream) sprintf(text + length, ";stream=0x%zx", (size_t)*stream);
    MARK(text);
}

int main(int argc, char **argv) {
    Function work = kernel("work");
    char *buffer = on_device(MIB), *other = on_device(MIB), *host = pinned(MIB), *read = buffer;
    int blocking = strstr(argv[1], "default_stream") && !strstr(argv[1], "non_blocking");
    Stream a = new_stream(blocking), b = new_stream(blocking);
    Event event;
    OK(GPU(EventCreate)(&event));

    if (IS("marks") || IS("marks_in_order") || IS("marks_that_name_streams")) {
        int named = IS("marks_that_name_streams");
        mark("produce", "write", buffer, 4096, named ? &a : NULL);
        if (!named) LAUNCH(work, 1, 32, 0, a);
        if (IS("marks_in_order")) OK(GPU(StreamSynchronize)(a));
        mark("consume", "read", buffer + 4000, 4096, named ? &b : NULL);
        if (!named) LAUNCH(work, 1, 32, 0, b);
    } else if (IS("malformed_marks")) {
        for (int turn = 0; turn < 3; turn++) {
            MARK("sanitizer-op: read=x:0x1000:16");
            LAUNCH(work, 1, 32, 0, a);
        }
    } else if (IS("free_and_reuse")) {
        for (int turn = 0; turn < 4; turn++) {
            Stream stream = turn % 2 ? a : b;
            void *scratch;
            OK(GPU(MallocAsync)(&scratch, MIB, stream));
            OK(GPU(MemsetAsync)(scratch, 0, MIB, stream));
            OK(GPU(FreeAsync)(scratch, stream));
        }
    } else if (IS("peer_copy") || IS("async_peer_copy")) {
        OK(GPU(SetDevice)(1));
        char *far = on_device(MIB);
        OK(GPU(SetDevice)(0));
        OK(IS("peer_copy") ? GPU(MemcpyPeer)(far, 1, buffer, 0, 4096)
                           : GPU(MemcpyPeerAsync)(far, 1, buffer, 0, 4096, a));
        OK(GPU(SetDevice)(1));
        OK(GPU(Memcpy)(host, far, 4096, GPU(MemcpyDeviceToHost)));
    } else if (IS("interleaved_rows") || IS("overlapping_rows")) {
        OK(GPU(Memset2DAsync)(buffer, 512, 0, 256, 64, a));
        OK(GPU(Memset2DAsync)(buffer + (IS("interleaved_rows") ? 256 : 255), 512, 1, 256, 64, b));
    } else {
        if (IS("event_recorded_too_early")) OK(GPU(EventRecord)(event, a));
        if (IS("two_reads"))
            OK(GPU(MemcpyAsync)(other, buffer, 4096, GPU(MemcpyDeviceToDevice), a));
        else if (IS("blocking_copy"))
            OK(GPU(Memcpy)(buffer, host, 4096, GPU(MemcpyHostToDevice)));
        else
            OK(GPU(MemsetAsync)(buffer, 0, 4096, IS("default_stream") ? NULL : a)); // the write

        if (IS("event") || IS("event_sync") || IS("event_query")) OK(GPU(EventRecord)(event, a));
        if (IS("event") || IS("event_recorded_too_early")) OK(GPU(StreamWaitEvent)(b, event, 0));
        if (IS("event_sync")) OK(GPU(EventSynchronize)(event));
        if (IS("event_query")) OK(GPU(EventQuery)(event));
        if (IS("stream_sync")) OK(GPU(StreamSynchronize)(a));
        if (IS("wrong_stream_sync")) OK(GPU(StreamSynchronize)(b));
        if (IS("stream_query")) OK(GPU(StreamQuery)(a));
        if (IS("device_sync")) OK(GPU(DeviceSynchronize)());
        if (strstr(argv[1], "through_default_stream")) LAUNCH(work, 1, 32, 0, NULL);
        if (IS("disjoint_ranges")) read += 4096;
        if (IS("one_byte_shared")) read += 4095;

        OK(GPU(MemcpyAsync)(host, read, 4096, GPU(MemcpyDeviceToHost), b)); // the read
    }
    OK(GPU(DeviceSynchronize)());
    OK(GPU(Free)(buffer));
    OK(GPU(Free)(other));
}
