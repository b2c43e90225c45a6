// Handing the driver's functions to the program.
#include "runtime/runtime.h"

static void *find(const char *name, int version, unsigned long long flags) {
    return rig_lookup(name, version, flags == cudaEnableDefault ? LOOKUP_FLAGS : flags);
}

#if RUNTIME_MAJOR == 11

cudaError_t PTSZ(cudaGetDriverEntryPoint)(const char *name, void **function,
                                          unsigned long long flags) {
    *function = find(name, 11080, flags);
    return rig_note(*function ? cudaSuccess : cudaErrorInvalidValue);
}

#else

cudaError_t PTSZ(cudaGetDriverEntryPointByVersion)(const char *name, void **function,
                                                   unsigned version, unsigned long long flags,
                                                   enum cudaDriverEntryPointQueryResult *status) {
    *function = find(name, version, flags);
    if (status)
        *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

cudaError_t PTSZ(cudaGetDriverEntryPoint)(const char *name, void **function,
                                          unsigned long long flags,
                                          enum cudaDriverEntryPointQueryResult *status) {
    return PTSZ(cudaGetDriverEntryPointByVersion)(
        name, function, RUNTIME_MAJOR == 12 ? 12090 : 13000, flags, status);
}

#endif
