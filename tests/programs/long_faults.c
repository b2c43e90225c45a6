// A long loop with the fault that the first argument names. The second gives the steps.
#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KIB ((size_t)1 << 10)

static const char *fault;
static char host[64];

static int is(const char *name) { return !strcmp(fault, name); }

static char *buffer(size_t size) {
    void *block;
    if (cudaMalloc(&block, size)) exit(1);
    cudaMemset(block, 0, 8);
    return block;
}

static void misuse(void) {
    char *block = buffer(4096 * KIB);
    if (is("interior")) cudaFree(block + 512);
    cudaFree(block);
    if (is("twice")) cudaFree(block);
    if (is("unknown")) cudaFree(host);
    if (is("written")) cudaMemset(block, 0, 8);
    if (is("read")) cudaMemcpy(host, block, 8, cudaMemcpyDeviceToHost);
}

int main(int count, char **words) {
    fault = words[1];
    int steps = atoi(words[2]);
    char *weights = buffer(32768 * KIB);
    for (int layer = 0; layer < 8; layer++)
        cudaMemcpy(weights, host, 8, cudaMemcpyHostToDevice);
    char **cache = calloc(steps, sizeof *cache);
    for (int step = 0, cached = 0; step < steps; step++) {
        cudaFree(buffer(512 * KIB));
        if (step < 3) misuse();
        // As a compiler's would, this pause takes most of the run's time.
        if (step == 5 && is("paused")) usleep(1500000);
        if ((is("late") || is("paused")) && step >= steps * 0.7) buffer(64 * KIB);
        if (is("very_late") && step >= steps * 0.88) buffer(256 * KIB);
        if (is("each_epoch") && step % (steps / 6) == 9) buffer(65536 * KIB);
        if (is("warm_up") && step < steps * 0.25) buffer(64 * KIB);
        // The last of these piles outlasts the stretch in full detail.
        if (is("emptied")) {
            if (step == steps * 6 / 10)
                while (cached)
                    cudaFree(cache[--cached]);
            if (step % 4 == 0) cache[cached++] = buffer(64 * KIB);
        }
    }
}
