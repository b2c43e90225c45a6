#include "stream.h"
#include "capture.h"
#include "clock.h"
#include "machine.h"
#include "pool.h"

enum { DISABLE_TIMING = 2 };
static long host_waits;

static uint64_t new_id(void) {
    static uint64_t last = 1; // the legacy stream's
    return __atomic_add_fetch(&last, 1, __ATOMIC_RELAXED);
}

Status stream_resolve(Handle handle, Stream **out) {
    static __thread Stream legacy = {.id = 1, .legacy = true}, own;
    if (handle > PER_THREAD_STREAM) {
        *out = object_get(STREAM, handle);
        return require(*out, INVALID_HANDLE);
    }
    Stream *stream = *out = handle == PER_THREAD_STREAM ? &own : &legacy;
    if (!stream->id) stream->id = new_id();
    return context_current(&stream->context);
}

Status stream_create(Out out, unsigned flags, int priority) {
    Context *context;
    Status error =
        context_current(&context) ?: require(out && flags <= NON_BLOCKING, INVALID_VALUE);
    if (error) return error;
    Stream *stream = object_new(STREAM, sizeof *stream, context, NULL);
    *stream = (Stream){stream->object, context, new_id(), flags, .priority = priority};
    return give(out, stream);
}

static Status finish_waiting(void) {
    __atomic_add_fetch(&host_waits, 1, __ATOMIC_RELAXED);
    pool_shrink_all();
    return OK;
}

Status stream_check_not_capturing(Handle handle) {
    Stream *stream;
    return stream_resolve(handle, &stream)
               ?: capture_includes(stream) ? capture_check_stream_wait(stream)
                                           : capture_check_legacy(stream);
}

Status stream_query(Handle handle) {
    Stream *stream;
    return stream_resolve(handle, &stream) ?: capture_check_stream_wait(stream);
}

Status stream_synchronize(Handle handle) { return stream_query(handle) ?: finish_waiting(); }

Status stream_synchronize_context(Handle handle) {
    Context *context;
    return context_resolve(handle, &context) ?: capture_check_context_wait() ?: finish_waiting();
}

Status stream_wait_event(Handle handle, Handle event) {
    Stream *stream;
    return stream_resolve(handle, &stream) ?: event_check(event) ?: capture_join(stream, event);
}

Status event_create(Out out, unsigned flags) {
    Context *context;
    Status error = context_current(&context) ?: require(out, INVALID_VALUE);
    if (error) return error;
    Event *event = object_new(EVENT, sizeof *event, context, NULL);
    event->flags = flags;
    event->lag = setting("RIG_PENDING_QUERIES", 0);
    return give(out, event);
}

Status event_check(Handle handle) { return require(object_get(EVENT, handle), INVALID_HANDLE); }

void event_stamp(Handle handle) {
    Event *event = object_get(EVENT, handle);
    if (!event) return;
    event->recorded = true;
    event->ns = clock_now_ns();
    event->pending_queries = event->lag;
    event->waits_before = host_waits;
}

Status event_record(Handle handle, Handle stream_handle) {
    Stream *stream;
    Event *event = object_get(EVENT, handle);
    Status error = stream_resolve(stream_handle, &stream)
                   ?: require(event && event->object.owner == &stream->context->object, INVALID_HANDLE)
                   ?: capture_check_legacy(stream);
    if (error) return error;
    event->stream = stream;
    event->capture = stream->capture;
    event_stamp(event);
    return OK;
}

static bool is_pending(const Event *event) {
    return event->pending_queries && event->waits_before == host_waits;
}

Status event_query(Handle handle) {
    Event *event = object_get(EVENT, handle);
    Status error = event_check(handle) ?: capture_check_event_wait(event);
    if (error || !is_pending(event)) return error;
    event->pending_queries--;
    return NOT_READY;
}

Status event_synchronize(Handle handle) {
    return event_check(handle) ?: capture_check_event_wait(handle) ?: finish_waiting();
}

static Status check_timed(const Event *event) {
    if (!event || !event->recorded || event->flags & DISABLE_TIMING) return INVALID_HANDLE;
    return capture_check_not_captured(event) ?: require(!is_pending(event), NOT_READY);
}

Status event_elapsed_ms(float *out, Handle start_handle, Handle end_handle) {
    const Event *start = object_get(EVENT, start_handle), *end = object_get(EVENT, end_handle);
    return check_timed(start) ?: check_timed(end)
           ?: require(start->object.owner == end->object.owner, INVALID_HANDLE)
           ?: STORE(out, (end->ns - start->ns) / 1e6);
}
