// A library (-DLIB) that keeps the driver's functions in variables of the same names, as cuew
// does, and a program that uses them. One is set by a constructor, and one starts with a value.
#define _GNU_SOURCE
#include "../hooks/check.h"
#include <dlfcn.h>

typedef int (*Function)();

#ifdef LIB
static int not_loaded(void) { return 77; }

Function cuMemAlloc_v2, cuCtxCreate_v2, cuMemFree_v2 = not_loaded;
Function *const table[] = {&cuMemAlloc_v2};
static void *driver;

#ifndef NO_CONSTRUCTOR
__attribute__((constructor))
#endif
static void open_driver(void) {
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    cuCtxCreate_v2 = dlsym(driver, "cuCtxCreate_v2");
}

int work(void) {
    if (!driver) open_driver();
    REQUIRE(!cuMemAlloc_v2);
    REQUIRE(dlsym(RTLD_DEFAULT, "cuMemAlloc_v2") == &cuMemAlloc_v2);
    **(Function *volatile const *)table = dlsym(driver, "cuMemAlloc_v2");
    CHECK(((Function)dlsym(driver, "cuInit"))(0));
    CHECK(cuCtxCreate_v2(&(void *){0}, 0, 0));
    return cuMemAlloc_v2(&(void *){0}, (size_t)1001);
}
#else
extern Function cuMemAlloc_v2, cuMemFree_v2;
int work(void);

int main(void) {
    printf("%d\n", cuMemFree_v2());
    CHECK(work());
    CHECK(cuMemAlloc_v2(&(void *){0}, (size_t)2000));
}
#endif
