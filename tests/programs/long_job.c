// Runs so many steps and is then killed. It leaks from the first step on, and peaks in the third.
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <signal.h>
#include <stdlib.h>

static __attribute__((noipa)) void *take(size_t size) {
    void *block;
    if (cudaMalloc(&block, size)) exit(1);
    return block;
}

static __attribute__((noipa)) void leak(void) { cudaMemset(take(16 << 10), 0, 16); }

static __attribute__((noipa)) void spike(void) { cudaFree(take(1 << 30)); }

static __attribute__((noipa)) void work(void) {
    char result[16];
    for (int i = 0; i < 10; i++) {
        void *block = take(4096);
        cudaMemcpy(result, block, sizeof result, cudaMemcpyDeviceToHost);
        cudaFree(block);
    }
}

int main(int argc, char **argv) {
    cudaFree(take(1));
    for (int step = 1; step <= atoi(argv[1]); step++) {
        nvtxRangePushA("step");
        leak();
        work();
        if (step == 3) spike();
        nvtxRangePop();
    }
    if (argc < 3) raise(SIGKILL);
}
