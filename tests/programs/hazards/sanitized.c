// Threads that use the GPU, for a build with a sanitizer. With -DOWN_SETTINGS it has defaults of
// its own for that, as CUDA programs often do. With an argument it has a fault for the sanitizer to
// find.
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdlib.h>

#ifdef OWN_SETTINGS
const char *__asan_default_options(void) { return "protect_shadow_gap=0"; }
const char *__tsan_default_suppressions(void) { return "race:nothing_in_particular\n"; }
#endif

static volatile int *faulty;

static void *work(void *unused) {
    if (faulty) faulty[0]++;
    for (int i = 0; i < 3000; i++) {
        void *block;
        if (cudaMalloc(&block, 1001) || cudaMemset(block, 0, 4) || cudaFree(block)) abort();
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc > 1) faulty = calloc(1, sizeof *faulty);
    for (int round = 0; round < 2; round++) {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++)
            pthread_create(&threads[i], 0, work, 0);
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], 0);
    }
    return faulty ? faulty[1] * 0 : 0;
}
