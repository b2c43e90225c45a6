// Loads a compressed image that would unpack to more than the process may allocate.
#include "check.h"
#include <hip/hip_runtime_api.h>
#include <sys/resource.h>
#include <unistd.h>

int main(int count, char **arguments) {
    static char image[4096];
    REQUIRE(fread(image, 1, sizeof image, fopen(arguments[1], "r")));
    void *block;
    CHECK(hipMalloc(&block, MIB));

    size_t pages;
    EXPECT(1, fscanf(fopen("/proc/self/statm", "r"), "%zu", &pages));
    rlim_t most = pages * getpagesize() + 100 * MIB;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){most, most}));

    hipModule_t module;
    hipFunction_t kernel;
    CHECK(hipModuleLoadData(&module, image) || hipModuleGetFunction(&kernel, module, "axpy"));
    CHECK(hipModuleLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&block}, NULL));
    CHECK(hipFree(block));
}
