// One piece of stream work, whether it runs now or later from a graph. Kernels compute nothing.
#pragma once
#include "copy.h"
#include "stream.h"

// The numbers of the CUDA driver's node types.
typedef enum {
    LAUNCH_WORK,
    COPY_WORK,
    FILL_WORK,
    HOST_WORK,
    CHILD_GRAPH_WORK,
    EMPTY_WORK,
    WAIT_EVENT_WORK,
    RECORD_EVENT_WORK,
    ALLOCATE_WORK = 10,
    FREE_WORK,
    STREAM_VALUE_WORK,
} WorkType;

typedef struct {
    unsigned x, y, z;
} Dimensions;

typedef struct {
    Handle kernel;
    Dimensions grid, block;
    unsigned shared_bytes;
    void **arguments, **extra;
} Launch;

// The width counts elements.
typedef struct {
    const void *address;
    unsigned value, element_bytes;
    size_t width, height, pitch;
} Fill;

typedef struct {
    WorkType type;
    union {
        Launch launch;
        Copy copy;
        Fill fill;
        struct {
            void (*function)(void *data);
            void *data;
        } host;
        struct {
            const void *address;
            size_t size;
            int device;
        } memory;
        Handle graph, event;
    };
} Work;

Status work_check(const Work *work);
// Runs the work, or adds it to the graph that the stream is capturing.
Status work_submit(Handle stream, const Work *work);
// For a call that returns only when its work is done.
Status work_submit_and_wait(Handle stream, const Work *work);
// Fixes the address now. The memory is taken each time that the work runs.
Status work_plan_allocation(Work *out, size_t size, int device);

static inline Status submit_launch(Launch launch, Handle stream) {
    return work_submit(stream, &(Work){LAUNCH_WORK, .launch = launch});
}

static inline Status submit_copy(Copy copy, Handle stream) {
    return work_submit(stream, &(Work){COPY_WORK, .copy = copy});
}

static inline Status submit_blocking_copy(Copy copy, Handle stream) {
    return work_submit_and_wait(stream, &(Work){COPY_WORK, .copy = copy});
}

static inline Status submit_fill(Fill fill, Handle stream) {
    return work_submit(stream, &(Work){FILL_WORK, .fill = fill});
}

static inline Status submit_host_call(void (*function)(void *), void *data, Handle stream) {
    return work_submit(stream, &(Work){HOST_WORK, .host = {function, data}});
}
