// usage: events gpu|shuffled|timed|leaking|malloc|backtrace CALLS THREADS
// Each thread calls a leaf at the end of 1000 distinct paths, 32 frames deep. All stop when the
// first has made CALLS calls. Prints the time a call.
#define _GNU_SOURCE
#include <cuda.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LIB
#include "depth.c"

enum { FRAMES = 32, PATHS = 1000, MOST_THREADS = 64, LEAK_EVERY = 32 };

static void (*leaf)(void);
static long calls;
static atomic_long made;
static atomic_bool is_over;
static int depth, shuffled;
static __thread int frames;
static double longest, mib_at_a_tenth;
static pthread_barrier_t warm;
static CUcontext context;

static double seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static double peak_mib(void) {
    char line[256];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "VmHWM: %ld", &kib);
    fclose(status);
    return kib / 1024.0;
}

static void gpu(void) {
    CUdeviceptr block;
    if (cuMemAlloc(&block, 4096) || cuMemFree(block)) exit(1);
}

// Reading the CPU's clock is slow, so it times the allocation and the free together.
static void timed(void) {
    static double before;
    CUdeviceptr block;
    if (cuMemAlloc(&block, 4096) || cuMemFree(block)) exit(1);
    double after = seconds(CLOCK_THREAD_CPUTIME_ID);
    if (before && after - before > longest) longest = after - before;
    before = after;
}

static void leaking(void) {
    static unsigned count;
    CUdeviceptr block;
    if (++count % LEAK_EVERY == 0 && cuMemAlloc(&block, 512)) exit(1);
    timed();
}

static void heap(void) {
    void *volatile block = malloc(64);
    free(block);
    // Not a tail call, which would take a frame off the stack.
    block = 0;
}

static void unwind(void) {
    void *addresses[2 * FRAMES];
    frames = backtrace(addresses, 2 * FRAMES);
}

static __attribute__((noipa)) long descend(int depth, long count, void (*leaf)(void)) {
    unsigned long random = 1;
    long i = 0;
    for (; i < count && !is_over; i++) {
        random = random * 6364136223846793005UL + 1;
        const unsigned short *chosen = steps[(shuffled ? random >> 33 : i) % PATHS];
        table[chosen[0]](chosen + 1, depth, leaf);
    }
    return i;
}

static void *work(void *unused) {
    cuCtxSetCurrent(context);
    descend(1, 1, unwind);
    depth = FRAMES + 1 - frames;
    // One call for all three phases, or each would have stacks of its own.
    long counts[] = {10 * PATHS, calls / 10, calls - calls / 10};
    for (volatile int phase = 0; phase < 3; phase++) {
        if (phase == 1) pthread_barrier_wait(&warm);
        if (phase == 2) mib_at_a_tenth = peak_mib();
        long done = descend(depth, counts[phase], leaf);
        if (phase > 0) made += done;
    }
    is_over = 1;
    return unused;
}

int main(int argc, char **argv) {
    int count = argc == 4 ? atoi(argv[3]) : 0;
    if (count < 1 || count > MOST_THREADS) return 2;
    shuffled = !strcmp(argv[1], "shuffled");
    leaf = !strcmp(argv[1], "backtrace") ? unwind
           : !strcmp(argv[1], "timed")   ? timed
           : !strcmp(argv[1], "leaking") ? leaking
           : !strcmp(argv[1], "malloc")  ? heap
                                         : gpu;
    calls = atol(argv[2]);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0)) return 1;
    depth_init();
    pthread_t threads[MOST_THREADS];
    pthread_barrier_init(&warm, 0, count + 1);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], 0, work, 0);
    pthread_barrier_wait(&warm);
    double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID), wall = seconds(CLOCK_MONOTONIC);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], 0);
    cpu = seconds(CLOCK_PROCESS_CPUTIME_ID) - cpu, wall = seconds(CLOCK_MONOTONIC) - wall;
    printf("{\"cpu_us\": %f, \"wall_us\": %f, \"longest_ms\": %f, \"mib\": %f, \"mib_at_a_tenth\": "
           "%f}\n",
           1e6 * cpu / made, 1e6 * wall / made, 1e3 * longest, peak_mib(), mib_at_a_tenth);
}
