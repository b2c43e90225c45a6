// Another preloaded library, which counts allocations. It wraps the export, and `dlsym` as well.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int calls, lookups;

static void *next_dlsym(void *library, const char *name) {
    static void *(*glibc)(void *, const char *), *(*next)(void *, const char *);
    if (!glibc) glibc = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    if (!next) next = glibc(RTLD_NEXT, "dlsym");
    void *volatile found = next(library, name); // no tail call, so this library is the caller
    return found;
}

void *dlsym(void *library, const char *name) {
    lookups += !strcmp(name, "cuInit");
    return next_dlsym(library, name);
}

int cuMemAlloc_v2(void **out, size_t size) {
    void *library = BY_HANDLE ? dlopen("libcuda.so.1", RTLD_NOW) : RTLD_NEXT;
    int (*real)(void **, size_t) = next_dlsym(library, "cuMemAlloc_v2");
    calls++;
    return real(out, size);
}

__attribute__((destructor)) static void report(void) { printf("%d %d\n", calls, lookups); }
