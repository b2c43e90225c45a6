// Starting up, errors, and finding the other functions.
#include "driver.h"
#include "proc_table.h"

const Platform platform = {.is_hip = false, .extra_end = NULL};

CUresult cuInit(unsigned flags) { return require(!flags, INVALID_VALUE); }
CUresult cuDriverGetVersion(int *version) { return STORE(version, driver_version); }

CUresult cuGetErrorString(CUresult error, const char **text) {
    return STORE(text, error == OUT_OF_MEMORY ? "out of memory"
                       : error                ? "driver error"
                                              : "no error");
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    const char *failure =
        error == OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_UNKNOWN";
    return STORE(name, error ? failure : "CUDA_SUCCESS");
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    if (!name || !function) return INVALID_VALUE;
    int wanted_flags = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    int missing = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *function = NULL;
    for (const ProcRow *row = proc_table; row->name; row++) {
        if (row->flags != wanted_flags || strcmp(row->name, name)) continue;
        missing = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
        if (row->since <= version) *function = row->function;
    }
    STORE_OPTIONAL(status, *function ? CU_GET_PROC_ADDRESS_SUCCESS : missing);
    return OK;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    return cuGetProcAddress_v2(name, function, version, flags, NULL)
               ?: (CUresult)require(*function, NOT_FOUND);
}
