// A library that has the driver's name for a function, and fetches that same name from the driver,
// as a stub loader or a virtual GPU does.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>

#ifdef FETCH
static void *driver(void) { return dlopen("libcuda.so.1", RTLD_NOW); }

void *by_handle(void) { return dlsym(driver(), "cuMemAlloc_v2"); }

void *by_order(void) {
    void *volatile found = dlsym(RTLD_NEXT, "cuMemAlloc_v2"); // no tail call: this is the caller
    return found;
}

void *by_the_driver(void) {
    void *found = NULL;
    __typeof__(cuGetProcAddress) *get = dlsym(driver(), "cuGetProcAddress_v2");
    get("cuMemAlloc", &found, 12000, 0, NULL);
    return found;
}

CUresult cuMemAlloc_v2(CUdeviceptr *out, size_t size) {
    __typeof__(cuMemAlloc_v2) *real = FETCH();
    puts("front");
    return real(out, size);
}
#else
int main(void) {
    CUcontext context;
    CUdeviceptr block;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;
    return cuMemAlloc(&block, 1001) || cuMemFree(block) || cuMemAlloc(&block, 2000);
}
#endif
