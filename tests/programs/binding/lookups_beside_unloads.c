// One thread opens and closes a global library. Another looks a name up in one that it keeps open.
#include "../hooks/check.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int is_done;

static void *come_and_go(void *path) {
    for (int round = 0; round < 8000; round++)
        CHECK(dlclose(dlopen(path, RTLD_NOW | RTLD_GLOBAL)));
    is_done = 1;
    return NULL;
}

int main(int count, char **arguments) {
    void *kept = dlopen(arguments[1], RTLD_NOW);
    pthread_t thread;
    pthread_create(&thread, NULL, come_and_go, arguments[2]);
    while (!is_done)
        REQUIRE(dlsym(kept, "step"));
    pthread_join(thread, NULL);
}
