// Enough of NCCL for DistributedDataParallel. Ranks exchange nothing.
#include "kernel.h"

typedef struct {
    char bytes[128];
} UniqueId;

int ncclCommInitRankConfig(Session **communicator, int ranks, UniqueId id, int rank,
                           void *settings) {
    return open_session(communicator);
}
int ncclCommGetAsyncError(Session *communicator, int *error) { return *error = 0; }

int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation,
                  Session *communicator, CUstream stream) {
    static LibraryKernel kernel = {.name = "ncclDevKernel_AllReduce"};
    return launch_on(&kernel, stream, from, to, NULL, NULL);
}
