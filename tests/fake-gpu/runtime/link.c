#include "link.h"
#include <dlfcn.h>

enum { MAX_DEVICES = 8 };

void *rig_lookup(const char *base_name, int version, cuuint64_t flags) {
    void *function = NULL;
#if RUNTIME_MAJOR == 11
    static __typeof__(cuGetProcAddress) *get;
    if (!get) get = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress");
    if (get) get(base_name, &function, version, flags);
#else
    static __typeof__(cuGetProcAddress_v2) *get;
    if (!get) get = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    if (get) get(base_name, &function, version, flags, NULL);
#endif
    return function;
}

// Retained once, and never released.
CUresult rig_primary_context(CUcontext *out, int device) {
    static CUcontext retained[MAX_DEVICES];
    bool in_range = device >= 0 && device < MAX_DEVICES;
    if (in_range && (*out = retained[device])) return 0;
    CUresult error = CALL(cuInit, 0) ?: CALL(cuDevicePrimaryCtxRetain, out, device);
    if (!error) retained[device] = *out;
    return error;
}

CUresult rig_bind_context(void) {
    CUcontext context = NULL;
    CUresult error = CALL(cuCtxGetCurrent, &context);
    if (error || context) return error;
    return rig_primary_context(&context, 0) ?: CALL(cuCtxSetCurrent, context);
}
