// Stream capture, and the calls that it forbids.
#pragma once
#include "work.h"

// Both APIs' numbers.
enum { GLOBAL_MODE, THREAD_LOCAL_MODE, RELAXED_MODE };
enum { NOT_CAPTURING, CAPTURE_ACTIVE, CAPTURE_BROKEN };

// A null graph asks for a new one.
Status capture_begin(Handle stream, int mode, Handle graph);
Status capture_end(Handle stream, Out graph);
Status capture_exchange_mode(void *mode);
// All but `status` may be null. Graphs have no edges, so the only dependency ever given is,
// for HIP, the stream's last node.
Status capture_describe(Handle stream, void *status, void *id, Out graph, Out dependencies,
                        Out edges, size_t *count);

bool capture_includes(const Stream *stream);
Status capture_add(Stream *stream, const Work *work);
Status capture_join(Stream *stream, const Event *event);

// Each returns OK, or breaks the captures that forbid the call and returns the error.
Status capture_check_unsafe(void);
Status capture_check_legacy(const Stream *stream);
Status capture_check_context_wait(void);
Status capture_check_stream_wait(const Stream *stream);
Status capture_check_event_wait(const Event *event);
Status capture_check_not_captured(const Event *event);
