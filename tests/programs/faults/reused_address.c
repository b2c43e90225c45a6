// Copies by address, from and to a block that was freed. Given any argument, the host has taken
// that address since, as it can where the driver unmaps what is freed.
#include "../hooks/check.h"
#include <sys/mman.h>

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#endif

int main(int argc, char **argv) {
    void *kept, *freed;
    CHECK(GPU(Malloc)(&kept, 64 * MIB));
#ifdef MANAGED
    CHECK(GPU(MallocManaged)(&freed, 64 * MIB, GPU(MemAttachGlobal)));
#else
    CHECK(GPU(Malloc)(&freed, 64 * MIB));
#endif
    CHECK(GPU(Free)(freed));
    if (argc > 1) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
        REQUIRE(mmap(freed, 64 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0) == freed);
    }
    CHECK(GPU(Memcpy)(kept, freed, MIB, GPU(MemcpyDefault)));
    CHECK(GPU(Memcpy2D)(freed, 4096, kept, 4096, 1024, 16, GPU(MemcpyDefault)));
    CHECK(GPU(Free)(kept));
}
