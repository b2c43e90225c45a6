/* Each step allocates at a call path that it has never had. Arguments: steps and threads. */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static int steps;
static volatile int returns;

APART static void *take(size_t size) {
    void *block;
    if (cudaMalloc(&block, size)) exit(1);
    return block;
}

APART static void descend(unsigned path, int depth);

APART static void left(unsigned path, int depth) {
    descend(path, depth);
    returns += 1;
}

APART static void right(unsigned path, int depth) {
    descend(path, depth);
    returns += 2;
}

static void descend(unsigned path, int depth) {
    if (depth)
        (path & 1 ? left : right)(path / 2, depth - 1);
    else
        cudaFree(take(1000));
    returns += 3;
}

APART static void early_peak(void) { cudaFree(take(1 << 30)); }
APART static void leak(void) { returns += take(64 << 10) != NULL; }
APART static void seldom(void) { returns += take(1 << 20) != NULL; }

static void *work(void *unused) {
    for (int step = 0; step < steps; step++) {
        descend(step, 20);
        if (step % 50 == 0) leak();
        if (step % 1000 == 0) seldom();
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[8];
    int count = atoi(argv[argc - 1]);
    steps = atoi(argv[1]);
    early_peak();
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}
