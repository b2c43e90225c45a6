// Libraries allocate under the loader's lock while other threads load and allocate.
#include "hazard.h"
#include <dlfcn.h>

static void *load(void *path) {
    for (int i = 0; i < 50; i++) {
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library);
        dlclose(library);
    }
    return 0;
}

static void *allocate(void *unused) {
    churn(1000);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t threads[] = {start_thread(load, argv[1]), start_thread(allocate, 0),
                           start_thread(load, argv[2])};
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], 0);
}
