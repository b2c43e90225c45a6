// Memory that has another owner: a shareable handle, and a buffer of another API's.
#include "driver.h"
#include <stdint.h>

int main(void) {
    use_device(0);
    CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp prop = {CU_MEM_ALLOCATION_TYPE_PINNED, type, {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle own, imported;
    CUdeviceptr range, buffer;
    int fd;
    CHECK(cuMemCreate(&own, 2 * MIB, &prop, 0));
    SHOW(own);
    CHECK(cuMemExportToShareableHandle(&fd, own, type, 0));
    CHECK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)fd, type));
    CHECK(cuMemAddressReserve(&range, 2 * MIB, 0, 0, 0));
    CHECK(cuMemMap(range, 2 * MIB, 0, imported, 0));
    CHECK(cuMemRelease(imported));
    CHECK(cuMemsetD8(range, 0, MIB));
    CHECK(cuMemUnmap(range, 2 * MIB));

    CUexternalMemory memory;
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC whole = {CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                              .size = MIB};
    CHECK(cuImportExternalMemory(&memory, &whole));
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC part = {.offset = 4096, .size = 8192};
    CHECK(cuExternalMemoryGetMappedBuffer(&buffer, memory, &part));
    CHECK(cuMemFree(buffer));
}
