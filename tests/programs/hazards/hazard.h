// GPU calls that count themselves in the file named by TALLY, which outlives a kill and is shared
// by a whole process tree. Each also checks that errno and the GPU's last error are untouched.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <cuda_runtime_api.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (dprintf(1, "line %d: %s\n", __LINE__, #condition), _exit(99)))

enum { ALLOCATIONS, FREES, ERRNO_CHANGED, LAST_ERROR_CHANGED, COUNTERS };
static long *tally;

__attribute__((constructor(101))) static void map_tally(void) {
    int fd = open(getenv("TALLY"), O_RDWR);
    tally = (long *)mmap(0, COUNTERS * sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(tally != MAP_FAILED);
    close(fd);
}

static inline void before_call(void) {
    CHECK(cudaSetDevice(999) == cudaErrorInvalidDevice);
    errno = EDOM;
}

static inline void after_call(int counter) {
    if (errno != EDOM) __sync_fetch_and_add(&tally[ERRNO_CHANGED], 1);
    if (cudaGetLastError() != cudaErrorInvalidDevice)
        __sync_fetch_and_add(&tally[LAST_ERROR_CHANGED], 1);
    __sync_fetch_and_add(&tally[counter], 1);
}

static inline void *take(size_t size) {
    void *block;
    before_call();
    CHECK(cudaMalloc(&block, size) == cudaSuccess);
    after_call(ALLOCATIONS);
    return block;
}

static inline void give(void *block) {
    before_call();
    CHECK(cudaFree(block) == cudaSuccess);
    after_call(FREES);
}

static inline void churn(int count) {
    while (count--)
        give(take(1001));
}

static inline void check_child(pid_t child) {
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, 0, body, argument) == 0);
    return thread;
}
