// Opens a plug-in twice, in the way that the second argument names, and runs its steps.
#define _GNU_SOURCE
#include "../hooks/check.h"
#include <cuda_runtime_api.h>
#include <dlfcn.h>

int main(int count, char **arguments) {
    void *own;
    CHECK(cudaMalloc(&own, MIB));
    int when = strcmp(arguments[2], "lazy") ? RTLD_NOW : RTLD_LAZY;
    for (int round = 0; round < 2; round++) {
        void *plugin = strcmp(arguments[2], "dlmopen") ? dlopen(arguments[1], when | RTLD_DEEPBIND)
                                                       : dlmopen(LM_ID_NEWLM, arguments[1], when);
        REQUIRE(plugin);
        // Its constructor has done its work.
        if (!strcmp(arguments[2], "dlmopen")) break;
        int (*step)(void) = dlsym(plugin, "step");
        for (int i = 0; i < 10; i++) {
            CHECK(step());
            CHECK(cudaMemset(own, 0, 4));
        }
        CHECK(dlclose(plugin));
    }
}
