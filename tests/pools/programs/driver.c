// Programs with no framework pool, for a device of 1000 MiB. The argument picks one.
#include <cuda.h>
#include <string.h>

enum { MIB = 1 << 20 };

static CUdeviceptr take(size_t bytes) {
    CUdeviceptr block = 0;
    if (cuMemAlloc(&block, bytes) == CUDA_SUCCESS) cuMemsetD8(block, 0, bytes);
    return block;
}

static int die(void) {
    CUdeviceptr weights = take(700 * MIB); // holds
    if (take(400 * MIB)) return 0;         // fails
    cuMemFree(weights);
    return 1;
}

static int retry(void) {
    CUdeviceptr cache = take(700 * MIB), block;
    while (!(block = take(400 * MIB)))
        cuMemFree(cache);
    return cuMemFree(block);
}

static int halve(void) {
    size_t bytes = 4000ul * MIB;
    CUdeviceptr block;
    while (!(block = take(bytes)))
        bytes /= 2;
    return cuMemFree(block);
}

static int fill(size_t bytes) {
    CUdeviceptr blocks[40];
    for (int i = 0; i < 40; i++)
        blocks[i] = take(bytes); // fills
    for (int i = 0; i < 40; i++)
        cuMemFree(blocks[i]);
    return 0;
}

static int use_the_drivers_pool(cuuint64_t threshold) {
    CUmemoryPool pool;
    cuDeviceGetDefaultMemPool(&pool, 0);
    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold);
    for (int step = 0; step < 20; step++) {
        CUdeviceptr block;
        cuMemAllocAsync(&block, 100 * MIB, 0); // refills
        cuMemsetD8Async(block, 0, 100 * MIB, 0);
        cuMemFreeAsync(block, 0);
        cuStreamSynchronize(0);
    }
    return 0;
}

int main(int count, char **words) {
    CUcontext context;
    if (count != 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0)) return 2;
    cuCtxSetCurrent(context);
    if (!strcmp(words[1], "die")) return die();
    if (!strcmp(words[1], "retry")) return retry();
    if (!strcmp(words[1], "halve")) return halve();
    if (!strcmp(words[1], "pages")) return fill(2 * MIB + 4096);
    if (!strcmp(words[1], "whole_pages")) return fill(4 * MIB);
    if (!strcmp(words[1], "releasing")) return use_the_drivers_pool(0);
    if (!strcmp(words[1], "keeping")) return use_the_drivers_pool(-1);
    return 2;
}
