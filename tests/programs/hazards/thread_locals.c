// Opens libraries that have thread-locals until one is refused, with calls on two threads between.
// Each grows every thread's table of them, which the C library brings up to date inside a hook.
#ifdef MODEL
static __thread __attribute__((tls_model(MODEL))) long counts[8];
long count(void) { return ++counts[7]; }
#else
#include "hazard.h"
#include <dlfcn.h>

static volatile int stop;

static void *busy(void *unused) {
    while (!stop)
        churn(1);
    return unused;
}

int main(int unused, char **paths) {
    pthread_t thread = start_thread(busy, 0);
    int opened = 0;
    for (void *library; paths[opened + 1] && (library = dlopen(paths[opened + 1], RTLD_NOW));) {
        long (*count)(void) = dlsym(library, "count");
        churn(1);
        CHECK(count() == 1 && count() == 2);
        opened++;
    }
    stop = 1;
    pthread_join(thread, 0);
    printf("%d\n", opened);
}
#endif
