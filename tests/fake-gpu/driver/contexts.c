#include "core/device.h"
#include "driver.h"

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return context_retain_primary(context, device);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return context_release_primary(device); }
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) { return context_release_primary(device); }
CUresult cuDevicePrimaryCtxReset(CUdevice device) { return context_reset_primary(device); }
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return context_reset_primary(device); }

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    return device_check(device) ?: STORE(flags, 0) ?: STORE(active, context_primary(device)->id != 0);
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
    return context_create(context, device);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinities, int count,
                        unsigned flags, CUdevice device) {
    return context_create(context, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags,
                        CUdevice device) {
    return context_create(context, device);
}

CUresult cuCtxDestroy(CUcontext context) { return context_destroy(context); }
CUresult cuCtxDestroy_v2(CUcontext context) { return context_destroy(context); }

// There is no cuCtxAttach, so this always drops the last reference.
CUresult cuCtxDetach(CUcontext context) {
    return require(context == context_top(), INVALID_CONTEXT) ?: context_destroy(context);
}

CUresult cuCtxGetCurrent(CUcontext *context) { return give(context, context_top()); }
CUresult cuCtxSetCurrent(CUcontext context) { return context_set_current(context); }
CUresult cuCtxPushCurrent_v2(CUcontext context) { return context_push(context); }
CUresult cuCtxPopCurrent_v2(CUcontext *context) { return context_pop(context); }

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext handle) {
    Context *context;
    return context_resolve(handle, &context) ?: STORE(device, context->device);
}

CUresult cuCtxGetDevice(CUdevice *device) { return cuCtxGetDevice_v2(device, NULL); }

CUresult cuCtxGetId(CUcontext handle, unsigned long long *id) {
    Context *context;
    return context_resolve(handle, &context) ?: STORE(id, context->id);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    Context *context;
    return context_current(&context) ?: require((unsigned)limit < LIMITS, INVALID_VALUE) ?: STORE(value, context->limits[limit]);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    Context *context;
    Status error = context_current(&context) ?: require((unsigned)limit < LIMITS, INVALID_VALUE);
    if (!error) context->limits[limit] = value;
    return error;
}

CUresult cuCtxSynchronize(void) { return stream_synchronize_context(NULL); }
CUresult cuCtxSynchronize_v2(CUcontext context) { return stream_synchronize_context(context); }
CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    STORE_OPTIONAL(least, 0);
    STORE_OPTIONAL(greatest, -5);
    return OK;
}

// Every device can always reach every other.
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    return require(object_get(CONTEXT, peer), INVALID_CONTEXT);
}
CUresult cuCtxDisablePeerAccess(CUcontext peer) {
    return require(object_get(CONTEXT, peer), INVALID_CONTEXT);
}
