// A library that loads the driver for itself and exports the driver's names: one as a variable, and
// one as a stub that aborts, as generated stubs do when the driver lacks the function.
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>

typedef int (*Function)();
Function cuMemAlloc_v2, cuCtxGetCurrent;

int cuDeviceGetName(void) { abort(); }

int work(void) {
    Dl_info self;
    REQUIRE(dladdr(work, &self));
    REQUIRE(dlsym(dlopen(self.dli_fname, RTLD_NOW), "cuMemAlloc_v2") == &cuMemAlloc_v2);

    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    CHECK(((Function)dlsym(driver, "cuInit"))(0));
    CHECK(((Function)dlsym(driver, "cuCtxCreate_v2"))(&context, 0, 0));
    cuMemAlloc_v2 = dlsym(driver, "cuMemAlloc_v2");
    return cuMemAlloc_v2(&(void *){0}, (size_t)1001);
}
