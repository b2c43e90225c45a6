// Streams, events and waiting. Work is done when it is submitted, so no wait ever blocks.
#pragma once
#include "context.h"

#define LEGACY_STREAM ((Handle)1)
#define PER_THREAD_STREAM ((Handle)2)
enum { NON_BLOCKING = 1 };

typedef struct Capture Capture;

typedef struct {
    Object object;
    Context *context;
    uint64_t id;
    unsigned flags;
    int priority;
    bool legacy;
    Capture *capture; // the last one that it took part in
    Handle last_node; // of that capture, if it has added one
} Stream;

typedef struct {
    Object object;
    unsigned flags;
    bool recorded;
    long ns;
    const Stream *stream; // of its last record, which may have been destroyed since
    Capture *capture;
    int lag, pending_queries; // how many queries answer NOT_READY after each record, and now
    long waits_before;        // any host wait after the record completes it
} Event;

// Null is the legacy stream. The two default streams belong to the current context.
Status stream_resolve(Handle handle, Stream **out);
Status stream_create(Out out, unsigned flags, int priority);
Status stream_check_not_capturing(Handle handle);
Status stream_query(Handle handle);
Status stream_synchronize(Handle handle);
Status stream_synchronize_context(Handle context);
Status stream_wait_event(Handle stream, Handle event);

Status event_create(Out out, unsigned flags);
Status event_check(Handle handle);
Status event_record(Handle event, Handle stream);
// Gives the event the device's present time.
void event_stamp(Handle handle);
Status event_query(Handle handle);
Status event_synchronize(Handle handle);
Status event_elapsed_ms(float *out, Handle start, Handle end);
