// Streams, events and waiting. Work is done when it is submitted, so no wait ever blocks.
#include "driver.h"

int cuStreamCreate(Stream **out, unsigned flags) {
    *(*out = malloc(sizeof **out)) = (Stream){flags};
    return 0;
}
int cuStreamCreateWithPriority(Stream **out, unsigned flags) { return cuStreamCreate(out, flags); }
int cuEventCreate(Event **out) {
    *out = calloc(1, sizeof **out);
    return 0;
}
OK(cuStreamDestroy_v2)
OK(cuEventDestroy_v2) ON_STREAM(cuStreamGetFlags, (Stream * stream, unsigned *flags),
                                *flags = stream > PER_THREAD ? stream->flags : 0, 0)

    static int record(Event *event, Stream *stream) {
    *event = (Event){rig_clock_ns(), rig_capture_of(stream)};
    return 0;
}
ON_STREAM(cuEventRecord, (Event * event, Stream *stream), record(event, stream))
ON_STREAM(cuEventRecordWithFlags, (Event * event, Stream *stream), record(event, stream))
ON_STREAM(cuStreamWaitEvent, (Stream * stream, Event *event), rig_join_capture(stream, event))
int cuEventElapsedTime(float *ms, Event *start, Event *end) {
    *ms = (end->ns - start->ns) / 1e6;
    return 0;
}
int cuEventElapsedTime_v2(float *ms, Event *start, Event *end) {
    return cuEventElapsedTime(ms, start, end);
}

static int synchronize(int error) {
    if (!error) rig_shrink_pools();
    return error;
}
ON_STREAM(cuStreamQuery, (Stream * stream), rig_check_stream_wait(stream))
ON_STREAM(cuStreamSynchronize, (Stream * stream), synchronize(rig_check_stream_wait(stream)))
int cuEventQuery(Event *event) { return rig_check_event_wait(event); }
int cuEventSynchronize(Event *event) { return synchronize(rig_check_event_wait(event)); }
int cuCtxSynchronize(void) { return synchronize(rig_check_context_wait()); }
int cuCtxSynchronize_v2(Context *context) { return cuCtxSynchronize(); }
