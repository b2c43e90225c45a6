// Errors, versions, devices and contexts.
#include "core/device.h"
#include "hip.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

const Platform platform = {.is_hip = true, .extra_end = HIP_LAUNCH_PARAM_END};

static __thread Status last_error, last_status;

static int own_version(void) {
    static int version;
    return version ?: (version = setting("RIG_HIP_VERSION", HIP_MAJOR == 5 ? 50221153 : 60241134));
}

bool version_is_from(int major, int minor) {
    return own_version() >= major * 10000000 + minor * 100000;
}

void undefined_behaviour(const char *what) {
    fprintf(stderr, "simulated HIP: %s\n", what);
    abort();
}

hipError_t note(Status status) {
    if (!version_is_from(7, 0) || (status && status != NOT_READY)) last_error = status;
    return last_status = status;
}

hipError_t hipPeekAtLastError(void) { return note(last_error); }

hipError_t hipGetLastError(void) {
    Status error = last_error;
    last_error = OK;
    return error;
}

#if HIP_MAJOR >= 6
hipError_t hipExtGetLastError(void) {
    Status status = version_is_from(7, 0) ? last_status : (Status)hipGetLastError();
    last_status = OK;
    return status;
}
#endif

const char *hipGetErrorString(hipError_t error) {
    return (Status)error == OUT_OF_MEMORY ? "out of memory" : error ? "runtime error" : "no error";
}

hipError_t hipInit(unsigned flags) { return note(require(!flags, INVALID_VALUE)); }
hipError_t hipRuntimeGetVersion(int *version) { return note(STORE(version, own_version())); }
hipError_t hipDriverGetVersion(int *version) { return hipRuntimeGetVersion(version); }

#if HIP_MAJOR >= 6
// By dlsym on the library's own handle.
hipError_t hipGetProcAddress(const char *name, void **function, int version, uint64_t flags,
                             hipDriverProcAddressQueryResult *status) {
    if (!name || !function) return note(INVALID_VALUE);
    Dl_info self;
    dladdr(&platform, &self);
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    *function = dlsym(library, name);
    dlclose(library);
    STORE_OPTIONAL(status, *function ? HIP_GET_PROC_ADDRESS_SUCCESS
                                     : HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    return note(require(*function, INVALID_VALUE));
}
#endif

// Devices

hipError_t hipGetDeviceCount(int *count) { return note(STORE(count, device_count())); }
hipError_t hipDeviceGet(hipDevice_t *device, int ordinal) {
    return note(device_check(ordinal) ?: STORE(device, ordinal));
}
hipError_t hipSetDevice(int device) {
    return note(device_check(device) ?: context_set_current(context_primary(device)));
}

hipError_t hipGetDevice(int *device) {
    Context *context = object_get(CONTEXT, context_top());
    return note(STORE(device, context ? context->device : 0));
}

hipError_t hipDeviceReset(void) {
    Context *context;
    return note(context_current(&context) ?: context_reset_primary(context->device));
}

hipError_t hipDeviceSynchronize(void) { return note(stream_synchronize_context(NULL)); }
hipError_t hipDeviceGetName(char *name, int size, hipDevice_t device) {
    return note(device_name(name, size, device, "Simulated gfx90a"));
}
hipError_t hipDeviceGetUuid(hipUUID *uuid, hipDevice_t device) {
    return note(device_uuid(uuid->bytes, device));
}
hipError_t hipDeviceGetPCIBusId(char *id, int size, int device) {
    return note(device_pci_bus_id(id, size, device));
}
hipError_t hipDeviceTotalMem(size_t *bytes, hipDevice_t device) {
    return note(device_check(device) ?: STORE(bytes, device_total_bytes()));
}

hipError_t hipDeviceCanAccessPeer(int *can, int device, int peer) {
    return note(device_check(device) ?: device_check(peer) ?: STORE(can, device != peer));
}

hipError_t hipDeviceEnablePeerAccess(int peer, unsigned flags) { return note(device_check(peer)); }

static int attribute_of(int device, hipDeviceAttribute_t attribute) {
    switch (attribute) {
    case hipDeviceAttributeComputeCapabilityMajor: return 9;
    case hipDeviceAttributeMaxThreadsPerBlock: return 1024;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor: return 2048;
    case hipDeviceAttributeMultiprocessorCount: return 104;
    case hipDeviceAttributePciBusId: return device_card(device);
    case hipDeviceAttributeWarpSize: return 64;
    case hipDeviceAttributeMaxRegistersPerBlock:
    case hipDeviceAttributeMaxRegistersPerMultiprocessor:
    case hipDeviceAttributeMaxSharedMemoryPerBlock:
    case hipDeviceAttributeSharedMemPerMultiprocessor:
    case hipDeviceAttributeMaxSharedMemoryPerMultiprocessor: return 65536;
    default: return 0;
    }
}

hipError_t hipDeviceGetAttribute(int *value, hipDeviceAttribute_t attribute, int device) {
    return note(device_check(device) ?: STORE(value, attribute_of(device, attribute)));
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *out, int device) {
    memset(out, 0, sizeof *out);
    if (hipDeviceGetName(out->name, sizeof out->name, device)) return note(INVALID_DEVICE);
    out->totalGlobalMem = device_total_bytes();
    out->warpSize = attribute_of(device, hipDeviceAttributeWarpSize);
    out->multiProcessorCount = attribute_of(device, hipDeviceAttributeMultiprocessorCount);
    strcpy(out->gcnArchName, "gfx90a:sramecc+:xnack-");
    return note(OK);
}

// Contexts. As in AMD's runtime, a device has only one, and nothing but hipDeviceReset empties it.

hipError_t hipDevicePrimaryCtxRetain(hipCtx_t *context, hipDevice_t device) {
    return note(device_check(device) ?: give(context, context_primary(device)));
}
hipError_t hipDevicePrimaryCtxRelease(hipDevice_t device) { return note(device_check(device)); }
hipError_t hipDevicePrimaryCtxReset(hipDevice_t device) { return note(device_check(device)); }

hipError_t hipCtxCreate(hipCtx_t *context, unsigned flags, hipDevice_t device) {
    return hipDevicePrimaryCtxRetain(context, device) ?: note(context_push(*context));
}

hipError_t hipCtxDestroy(hipCtx_t context) {
    if (context == context_top()) context_pop(NULL);
    return note(require(object_get(CONTEXT, context), INVALID_VALUE));
}

hipError_t hipCtxGetCurrent(hipCtx_t *context) { return note(give(context, context_top())); }
hipError_t hipCtxSetCurrent(hipCtx_t context) { return note(context_set_current(context)); }
hipError_t hipCtxSynchronize(void) { return hipDeviceSynchronize(); }
