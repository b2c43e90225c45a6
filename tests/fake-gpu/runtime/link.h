// How the runtime and the maths libraries reach the driver, as the real ones do: dlopen, then
// dlsym of cuGetProcAddress, then that function for all the others.
//
// Shared names begin with `rig_`, because the static runtime is linked into test programs.
#pragma once
#include <cuda.h>
#include <stdbool.h>

// Written by the build: the driver's prototypes, and for each its BASE_ name and SINCE_ version.
#include "driver_exports.h"

enum { DRIVER_TOO_OLD = 36 };

void *rig_lookup(const char *base_name, int version, cuuint64_t flags);
// Makes device 0's primary context current, unless the thread has a context.
CUresult rig_bind_context(void);
CUresult rig_primary_context(CUcontext *out, int device);

#ifdef PER_THREAD_TWIN
#define LOOKUP_FLAGS CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
#else
#define LOOKUP_FLAGS 0
#endif

// Calls a driver function, named by its export, through a pointer that is looked up once.
#define CALL(export, ...)                                                                          \
    ({                                                                                             \
        static __typeof__(export) *entry;                                                          \
        if (!entry) entry = rig_lookup(BASE_##export, SINCE_##export, LOOKUP_FLAGS);               \
        entry ? (unsigned)entry(__VA_ARGS__) : DRIVER_TOO_OLD;                                     \
    })
