// Stream capture: where submitted work goes, and which calls a capture forbids.
#include "driver.h"

enum { GLOBAL, THREAD_LOCAL, RELAXED };
enum { ENDED, ACTIVE, INVALIDATED }; // CUstreamCaptureStatus
enum { NON_BLOCKING = 1 };
// Never freed: streams and events still point at a capture that has ended.
struct Capture {
    Capture *next;
    int status, mode, blocks_legacy;
    uint64_t id;
    pthread_t thread;
    Stream *origin;
    Graph *graph;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Capture *open_captures;
static __thread int thread_mode;

static Stream *resolve(Stream *stream) {
    static __thread Stream own;
    return stream == PER_THREAD ? &own : stream == LEGACY ? NULL : stream;
}
static Capture *if_open(Capture *capture) {
    return capture && capture->status != ENDED ? capture : NULL;
}
Capture *rig_capture_of(Stream *stream) {
    return (stream = resolve(stream)) ? if_open(stream->capture) : NULL;
}
static int invalidate(Capture *capture, int error) {
    capture->status = INVALIDATED;
    return error;
}
static void enter(Stream *stream, Capture *capture) {
    stream->capture = capture, capture->blocks_legacy |= !(stream->flags & NON_BLOCKING);
}

// The rules
static int count_open(int (*matches)(Capture *), int invalidating) {
    int count = 0;
    if (!open_captures) return 0;
    pthread_mutex_lock(&lock);
    for (Capture *capture = open_captures; capture; capture = capture->next)
        if (matches(capture))
            count++, capture->status = invalidating ? INVALIDATED : capture->status;
    return pthread_mutex_unlock(&lock), count;
}
static int any(Capture *capture) { return 1; }
static int blocks_legacy(Capture *capture) { return capture->blocks_legacy; }
static int restricts_this_thread(Capture *capture) {
    if (thread_mode == RELAXED || capture->mode == RELAXED) return 0;
    return pthread_equal(capture->thread, pthread_self()) ||
           (thread_mode == GLOBAL && capture->mode == GLOBAL);
}
static int check_legacy(Stream *stream, int invalidating) {
    return !resolve(stream) && count_open(blocks_legacy, invalidating) ? CAPTURE_IMPLICIT : 0;
}
int rig_check_unsafe(void) {
    return count_open(restricts_this_thread, 1) ? CAPTURE_UNSUPPORTED : 0;
}
int rig_check_context_wait(void) { return count_open(any, 1) ? CAPTURE_UNSUPPORTED : 0; }
int rig_check_event_wait(Event *event) {
    return if_open(event->capture) ? invalidate(event->capture, CAPTURED_EVENT)
                                   : rig_check_unsafe();
}
int rig_check_stream_wait(Stream *stream) {
    Capture *capture = rig_capture_of(stream);
    return capture ? invalidate(capture, CAPTURE_UNSUPPORTED) : check_legacy(stream, 1) ?: rig_check_unsafe();
}
int cuThreadExchangeStreamCaptureMode(int *mode) {
    int previous = thread_mode;
    thread_mode = *mode, *mode = previous;
    return 0;
}

// Work
int rig_submit(Stream *stream, const Node *node) {
    Capture *capture = rig_capture_of(stream);
    if (!capture) return check_legacy(stream, 1) ?: rig_run(node);
    if (capture->status == INVALIDATED) return CAPTURE_INVALIDATED;
    pthread_mutex_lock(&lock);
    rig_add_node(capture->graph, node);
    return pthread_mutex_unlock(&lock), 0;
}
int rig_join_capture(Stream *stream, Event *event) {
    Capture *theirs = if_open(event->capture), *ours = rig_capture_of(stream);
    if (!theirs) return check_legacy(stream, 1);
    if (!resolve(stream)) return invalidate(theirs, CAPTURE_IMPLICIT);
    if (ours && ours != theirs) return invalidate(ours, invalidate(theirs, CAPTURE_MERGE));
    return enter(resolve(stream), theirs), 0;
}

// Beginning, ending and asking
static int begin(Stream *stream, int mode) {
    static uint64_t ids;
    if (rig_capture_of(stream)) return ILLEGAL_STATE;
    if (!(stream = resolve(stream))) return CAPTURE_UNSUPPORTED;
    Capture *capture = malloc(sizeof *capture);
    pthread_mutex_lock(&lock);
    *capture = (Capture){open_captures, ACTIVE,         mode,   0,
                         ++ids,         pthread_self(), stream, calloc(1, sizeof(Graph))};
    enter(stream, open_captures = capture);
    return pthread_mutex_unlock(&lock), 0;
}
static int end(Stream *stream, Graph **out) {
    Capture *capture = rig_capture_of(stream), **link = &open_captures;
    if (!capture) return ILLEGAL_STATE;
    if (capture->origin != resolve(stream)) return invalidate(capture, CAPTURE_UNMATCHED);
    if (capture->mode != RELAXED && !pthread_equal(capture->thread, pthread_self()))
        return CAPTURE_WRONG_THREAD;
    pthread_mutex_lock(&lock);
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    *out = capture->status == ACTIVE ? capture->graph : NULL, capture->status = ENDED;
    return pthread_mutex_unlock(&lock), *out ? 0 : CAPTURE_INVALIDATED;
}
static int describe(Stream *stream, int *status, uint64_t *id, Graph **graph, void **dependencies,
                    void **edges, size_t *count) {
    Capture *capture = rig_capture_of(stream);
    *status = capture ? capture->status : ENDED;
    if (*status != ACTIVE) return check_legacy(stream, 0);
    if (id) *id = capture->id;
    if (graph) *graph = capture->graph;
    if (dependencies) *dependencies = NULL;
    if (edges) *edges = NULL;
    if (count) *count = 0;
    return 0;
}
ON_STREAM(cuStreamBeginCapture, (Stream * stream), begin(stream, GLOBAL))
ON_STREAM(cuStreamBeginCapture_v2, (Stream * stream, int mode), begin(stream, mode))
ON_STREAM(cuStreamEndCapture, (Stream * stream, Graph **out), end(stream, out))
ON_STREAM(cuStreamIsCapturing, (Stream * stream, int *status),
          describe(stream, status, NULL, NULL, NULL, NULL, NULL))
ON_STREAM(cuStreamGetCaptureInfo, (Stream * stream, int *status, uint64_t *id),
          describe(stream, status, id, NULL, NULL, NULL, NULL))
ON_STREAM(cuStreamGetCaptureInfo_v2,
          (Stream * stream, int *status, uint64_t *id, Graph **graph, void **dependencies,
           size_t *count),
          describe(stream, status, id, graph, dependencies, NULL, count))
ON_STREAM(cuStreamGetCaptureInfo_v3,
          (Stream * stream, int *status, uint64_t *id, Graph **graph, void **dependencies,
           void **edges, size_t *count),
          describe(stream, status, id, graph, dependencies, edges, count))
