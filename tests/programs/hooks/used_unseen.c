// A large block that no kernel names, beside one that raises the peak. The argument says how the
// program uses it all the same, if it does.
#include "driver.h"

int main(int count, char **arguments) {
    use_device(0);
    const char *how = arguments[1];
    CUfunction touch = kernel_from(PTX, "touch");
    CUdeviceptr hidden, table = new_block(64);
    if (!strcmp(how, "managed"))
        CHECK(cuMemAllocManaged(&hidden, 256 * MIB, CU_MEM_ATTACH_GLOBAL));
    else
        CHECK(cuMemAlloc(&hidden, 256 * MIB));
    CUdeviceptr used = new_block(256 * MIB), pointers[] = {12345, hidden + 512};

    if (!strcmp(how, "table")) CHECK(cuMemcpyHtoD(table, pointers, sizeof pointers));
    if (!strcmp(how, "table_by_address")) CHECK(cuMemcpy(table, (CUdeviceptr)pointers, 16));
    if (!strcmp(how, "exported")) CHECK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, hidden));
    if (!strcmp(how, "unreadable")) launch(kernel_from("no layouts", "opaque"), 1, hidden, NULL);
    if (!strcmp(how, "communication"))
        launch(kernel_from(".entry ncclDevKernel_AllReduce(.param .u64 work) {}",
                           "ncclDevKernel_AllReduce"),
               1, 0, NULL);
    launch(touch, 1, table, NULL);
    launch(touch, 1, used, NULL);
    CHECK(cuMemFree(used) | cuMemFree(hidden) | cuMemFree(table));
}
