#include "capture.h"
#include "graph.h"
#include <pthread.h>
#include <stdlib.h>

// Never freed: streams and events still point at a capture that has ended.
struct Capture {
    Capture *next;
    int status, mode;
    bool blocks_legacy;
    uint64_t id;
    pthread_t thread;
    const Stream *origin;
    Handle graph;
};

static Capture *open_captures;
static __thread int thread_mode;

static Capture *if_open(Capture *capture) {
    return capture && capture->status != NOT_CAPTURING ? capture : NULL;
}

static Status fail(Capture *capture, Status error) {
    capture->status = CAPTURE_BROKEN;
    return error;
}

static void enter(Stream *stream, Capture *capture) {
    if (stream->capture != capture) stream->last_node = NULL;
    stream->capture = capture;
    capture->blocks_legacy |= !(stream->flags & NON_BLOCKING);
}

// The rules

typedef bool Forbids(const Capture *capture);

static bool always(const Capture *capture) { return true; }
static bool blocks_legacy(const Capture *capture) { return capture->blocks_legacy; }

static bool restricts_this_thread(const Capture *capture) {
    if (thread_mode == RELAXED_MODE || capture->mode == RELAXED_MODE) return false;
    return pthread_equal(capture->thread, pthread_self()) ||
           (thread_mode == GLOBAL_MODE && capture->mode == GLOBAL_MODE);
}

static Status check(Forbids *forbids, Status error, bool breaking) {
    if (!__atomic_load_n(&open_captures, __ATOMIC_RELAXED)) return OK;
    LOCKED;
    Status status = OK;
    for (Capture *capture = open_captures; capture; capture = capture->next)
        if (forbids(capture)) status = breaking ? fail(capture, error) : error;
    return status;
}

Status capture_check_unsafe(void) {
    return check(restricts_this_thread, CAPTURE_UNSUPPORTED, true);
}
Status capture_check_context_wait(void) { return check(always, CAPTURE_UNSUPPORTED, true); }

Status capture_check_legacy(const Stream *stream) {
    return stream->legacy ? check(blocks_legacy, CAPTURE_IMPLICIT, true) : OK;
}

Status capture_check_stream_wait(const Stream *stream) {
    if (if_open(stream->capture)) return fail(stream->capture, CAPTURE_UNSUPPORTED);
    return capture_check_legacy(stream) ?: capture_check_unsafe();
}

Status capture_check_not_captured(const Event *event) {
    return if_open(event->capture) ? fail(event->capture, CAPTURED_EVENT) : OK;
}

Status capture_check_event_wait(const Event *event) {
    return capture_check_not_captured(event) ?: capture_check_unsafe();
}

Status capture_exchange_mode(void *mode) {
    int previous = thread_mode;
    if (!mode) return INVALID_VALUE;
    thread_mode = *(int *)mode;
    return STORE((int *)mode, previous);
}

// Work

bool capture_includes(const Stream *stream) { return if_open(stream->capture); }

Status capture_add(Stream *stream, const Work *work) {
    if (stream->capture->status == CAPTURE_BROKEN) return CAPTURE_INVALIDATED;
    return graph_add(&stream->last_node, stream->capture->graph, NULL, 0, work);
}

Status capture_join(Stream *stream, const Event *event) {
    Capture *theirs = if_open(event->capture), *ours = if_open(stream->capture);
    if (!theirs) return capture_check_legacy(stream);
    if (stream->legacy) return fail(theirs, CAPTURE_IMPLICIT);
    if (ours && ours != theirs) return fail(ours, fail(theirs, CAPTURE_MERGE));
    enter(stream, theirs);
    return OK;
}

// Beginning, ending and asking

Status capture_begin(Handle handle, int mode, Handle graph) {
    static uint64_t last_id;
    LOCKED;
    Stream *stream;
    Status error = stream_resolve(handle, &stream) ?: require(!capture_includes(stream), ILLEGAL_STATE)
                   ?: require(!stream->legacy, CAPTURE_UNSUPPORTED)
                   ?: graph ? require(object_get(GRAPH, graph), INVALID_VALUE) : graph_create(&graph);
    if (error) return error;
    Capture *capture = malloc(sizeof *capture);
    *capture = (Capture){.next = open_captures,
                         .status = CAPTURE_ACTIVE,
                         .mode = mode,
                         .id = ++last_id,
                         .thread = pthread_self(),
                         .origin = stream,
                         .graph = graph};
    enter(stream, open_captures = capture);
    return OK;
}

Status capture_end(Handle handle, Out graph) {
    LOCKED;
    Stream *stream;
    Status error =
        stream_resolve(handle, &stream) ?: require(capture_includes(stream), ILLEGAL_STATE);
    if (error) return error;
    Capture *capture = stream->capture, **link = &open_captures;
    if (capture->origin != stream) return fail(capture, CAPTURE_UNMATCHED);
    if (capture->mode != RELAXED_MODE && !pthread_equal(capture->thread, pthread_self()))
        return CAPTURE_WRONG_THREAD;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    bool whole = capture->status == CAPTURE_ACTIVE;
    capture->status = NOT_CAPTURING;
    give(graph, whole ? capture->graph : NULL);
    return require(whole, CAPTURE_INVALIDATED);
}

Status capture_describe(Handle handle, void *status, void *id, Out graph, Out dependencies,
                        Out edges, size_t *count) {
    Stream *stream;
    Status error =
        stream_resolve(handle, &stream)
            ?: STORE((int *)status, stream->capture ? stream->capture->status : NOT_CAPTURING);
    if (error) return error;
    if (stream->legacy) return check(blocks_legacy, CAPTURE_IMPLICIT, false);
    if (*(int *)status != CAPTURE_ACTIVE) return OK;
    STORE_OPTIONAL((uint64_t *)id, stream->capture->id);
    give(graph, stream->capture->graph);
    bool has_last = platform.is_hip && stream->last_node;
    give(dependencies, has_last ? &stream->last_node : NULL);
    give(edges, NULL);
    STORE_OPTIONAL(count, has_last);
    return OK;
}
