// Prints which names the loader finds, by each kind of lookup, with the libraries given.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **libraries) {
    const char *names[] = {"cuMemAlloc_v2",
                           "cuMemcpyBatchAsync_v2",
                           "cuGetProcAddress_v2",
                           "cudaMalloc",
                           "hipMalloc",
                           "roctxMarkA",
                           "malloc",
                           "no_such_function"};
    void *library =
        count > 1 ? dlopen(libraries[1], RTLD_NOW | RTLD_GLOBAL) : dlopen(NULL, RTLD_NOW);
    void *scopes[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_NOW), library};
    for (const char **name = names; name < names + sizeof names / sizeof *names; name++) {
        printf("%s", *name);
        for (int i = 0; i < 4; i++) {
            int found = dlsym(scopes[i], *name) != NULL;
            printf(" %s%s", found ? "found" : "null", dlerror() ? "+error" : "");
        }
        printf("\n");
    }
}
