// A table is never flushed. It is regrown by half, with a copy, until that fails.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#define MIB ((size_t)1 << 20)
#define OK(call)                                                                                   \
    do {                                                                                           \
        if (call) exit(1);                                                                         \
    } while (0)

static char *table;
static size_t used, capacity;

static void append(void *hits, size_t size) {
    if (used + size > capacity) {
        char *larger;
        capacity = capacity ? capacity + capacity / 2 : 32 * MIB;
        OK(cudaMalloc((void **)&larger, capacity));
        if (used) OK(cudaMemcpy(larger, table, used, cudaMemcpyDeviceToDevice));
        OK(cudaFree(table));
        table = larger;
    }
    OK(cudaMemcpy(table + used, hits, size, cudaMemcpyDeviceToDevice));
    used += size;
}

int main(void) {
    for (int event = 0; event < 2000; event++) {
        void *hits;
        OK(cudaMalloc(&hits, 8 * MIB));
        OK(cudaMemset(hits, 0, 8 * MIB));
        append(hits, 8 * MIB);
        OK(cudaFree(hits));
    }
}
