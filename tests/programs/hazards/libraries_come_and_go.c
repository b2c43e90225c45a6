// Looks functions up while other threads load and unload libraries. The loader itself unloads one
// that it cannot bind, with no call of `dlclose`.
#include "hazard.h"
#include <dlfcn.h>

static volatile int done;

static void *load(void *path) {
    while (!done) {
        void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
        if (library) dlclose(library);
    }
    return 0;
}

int main(int argc, char **argv) {
    pthread_t threads[] = {start_thread(load, argv[1]), start_thread(load, argv[2])};
    for (int i = 0; i < 300; i++) {
        churn(1);
        CHECK(!dlsym(RTLD_DEFAULT, "hipMalloc") && dlsym(RTLD_DEFAULT, "cudaMalloc"));
    }
    done = 1;
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], 0);
}
