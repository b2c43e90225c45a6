// Two leaks and one healthy site, all through the program's own wrapper.
#include "check.h"
#include <cuda_runtime_api.h>

__attribute__((noinline)) static void *my_alloc(size_t size) {
    void *block;
    CHECK(cudaMalloc(&block, size));
    CHECK(cudaMemset(block, 0, size));
    return block;
}

int main(void) {
    for (int step = 0; step < 40; step++) {
        void *scratch = my_alloc(MIB);
        REQUIRE(my_alloc(3 * MIB));
        REQUIRE(my_alloc(5 * MIB));
        CHECK(cudaFree(scratch));
    }
}
