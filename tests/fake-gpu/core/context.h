// Contexts, and each thread's stack of them. A context owns its plain, managed and pinned memory,
// its arrays, streams, events and modules.
#pragma once
#include "object.h"

enum { LIMITS = 7 }; // those of CUlimit that can be set

typedef struct {
    Object object;
    int device, retains;
    bool primary;
    size_t limits[LIMITS]; // only remembered: they start at 0 and take no memory
    uint64_t id;           // 0 while a primary context is not running; new at each start
} Context;

// The calling thread's context, ready for work.
Status context_current(Context **out);
// As context_current, unless a handle is given.
Status context_resolve(Handle handle, Context **out);
Handle context_top(void);
Status context_set_current(Handle handle);
Status context_push(Handle handle);
Status context_pop(Out out);

Status context_create(Out out, int device);
Status context_destroy(Handle handle);

Context *context_primary(int device);
Status context_retain_primary(Out out, int device);
Status context_release_primary(int device);
Status context_reset_primary(int device);
