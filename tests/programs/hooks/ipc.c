// A child opens its parent's block twice. The memory stays the parent's.
#include "driver.h"
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    int ends[2], status;
    CUipcMemHandle handle;
    CHECK(pipe(ends));
    if (fork()) {
        use_device(0);
        CHECK(cuIpcGetMemHandle(&handle, new_block(64 * MIB)));
        EXPECT(sizeof handle, write(ends[1], &handle, sizeof handle));
        wait(&status);
        return status != 0;
    }
    EXPECT(sizeof handle, read(ends[0], &handle, sizeof handle));
    use_device(0);
    CUdeviceptr theirs, again;
    CHECK(cuIpcOpenMemHandle(&theirs, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(cuIpcOpenMemHandle(&again, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(cuMemcpyDtoD(new_block(MIB), theirs, MIB));
    CHECK(cuIpcCloseMemHandle(theirs));
    CHECK(cuIpcCloseMemHandle(again));
    _exit(0);
}
