// Gets the driver's allocator in each way that a program can, and calls it with a size of its own.
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>

// No header, so that no name is a macro for another.
typedef int (*Function)();
enum { NOT_FOUND = 500, PER_THREAD = 2 };

static Function get(void *library, const char *name) {
    Function found = dlsym(library, name);
    REQUIRE(found && !dlerror());
    return found;
}

static void allocate(Function function, size_t size) { CHECK(function(&(void *){0}, size, NULL)); }

int main(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL), *context;
    CHECK(get(driver, "cuInit")(0));
    CHECK(get(driver, "cuDevicePrimaryCtxRetain")(&context, 0));
    CHECK(get(driver, "cuCtxSetCurrent")(context));
    REQUIRE(!dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") && dlerror()); // it is not global yet
    allocate(get(driver, "cuMemAlloc_v2"), 1);

    Function found, old = get(driver, "cuGetProcAddress"), new = get(driver, "cuGetProcAddress_v2");
    CHECK(old("cuMemAlloc", &found, 11030, 0L));
    allocate(found, 2);
    CHECK(new("cuMemAlloc", &found, 13000, 0L, NULL));
    allocate(found, 3);
    CHECK(old("cuGetProcAddress", &new, 12000, 0L));
    CHECK(new("cuMemAllocAsync", &found, 12000, (long)PER_THREAD, &(int){0}));
    allocate(found, 4);

    // What is not hooked is passed on: the 32-bit form, which writes four bytes, and null.
    unsigned narrow[2] = {0, 77};
    CHECK(new("cuMemAlloc", &found, 2000, 0L, NULL));
    REQUIRE(found == get(driver, "cuMemAlloc"));
    found(narrow, 99);
    EXPECT(77, narrow[1]);
    CHECK(new("", &found, 13000, 0L, NULL));
    REQUIRE(!found);
    REQUIRE(!dlsym(driver, "hipMalloc") && dlerror());

    REQUIRE(dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL));
    allocate(get(RTLD_DEFAULT, "cuMemAlloc_v2"), 5);
    allocate(get(RTLD_NEXT, "cuMemAlloc_v2"), 6);
    allocate(get(dlopen(NULL, RTLD_NOW), "cuMemAlloc_v2"), 7);

    void *runtime = dlopen("libcudart.so.12", RTLD_NOW);
    allocate(get(runtime, "cudaMalloc"), 8);
    CHECK(get(runtime, "cudaGetDriverEntryPoint")("cuMemAlloc", &found, 0L, NULL));
    allocate(found, 9);
    CHECK(get(runtime, "cudaGetDriverEntryPointByVersion")("cuMemAlloc", &found, 12000, 0L, NULL));
    allocate(found, 10);

    void *hip = dlopen("libamdhip64.so.6", RTLD_NOW);
    allocate(get(hip, "hipMalloc"), 11);
    CHECK(get(hip, "hipGetProcAddress")("hipMalloc", &found, 600, 0L, NULL));
    allocate(found, 12);
    allocate(dlvsym(hip, "hipMalloc", "hip_4.2"), 13);
}
