// Makes its first driver calls while another thread is in the constructor of the library given.
#include "hazard.h"
#include <cuda.h>
#include <dlfcn.h>
#include <semaphore.h>

sem_t loading, loaded;

static void *load(void *path) { return dlopen(path, RTLD_NOW); }

int main(int argc, char **argv) {
    alarm(30);
    sem_init(&loading, 0, 0);
    sem_init(&loaded, 0, 0);
    pthread_t loader = start_thread(load, argv[1]);
    sem_wait(&loading);
    CUcontext context;
    CUdeviceptr block;
    CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context));
    CHECK(!cuMemAlloc(&block, 1001));
    tally[ALLOCATIONS]++;
    sem_post(&loaded);
    pthread_join(loader, 0);
}
