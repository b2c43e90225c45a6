// Preloaded after the shim. A signal arrives during the call that SIGNAL_IN names, once.
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

int armed;

static void maybe_signal(const char *where) {
    if (armed && !strcmp(getenv("SIGNAL_IN"), where) && armed--) raise(SIGUSR1);
}

CUresult cuCtxSynchronize(void) {
    maybe_signal("library");
    return CUDA_SUCCESS;
}

// The shim reads the clock as it records.
int clock_gettime(clockid_t clock, struct timespec *time) {
    maybe_signal("shim");
    return ((typeof(clock_gettime) *)dlsym(RTLD_NEXT, "clock_gettime"))(clock, time);
}
