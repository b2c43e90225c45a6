// Forks while other threads are in hooks, and in the loader on a hook's behalf. With an
// argument, each child makes calls of its own.
#include "hazard.h"
#include <dlfcn.h>
#include <link.h>

static volatile int stop;

static void *once(void *unused) {
    churn(1);
    return unused;
}

static void *busy(void *unused) {
    while (!stop) {
        pthread_join(start_thread(once, 0), 0);
        // Makes every lane ask the loader again.
        dlclose(dlopen(0, RTLD_LAZY));
        churn(5);
    }
    return unused;
}

static int ignore(struct dl_phdr_info *info, size_t size, void *data) { return 0; }

int main(int count, char **arguments) {
    void *inherited = take(4001);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        threads[i] = start_thread(busy, 0);
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (!child) {
            alarm(20);
            dl_iterate_phdr(ignore, 0);
            churn(count > 1 ? 3 : 0);
            exit(0);
        }
        check_child(child);
    }
    stop = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], 0);
    give(inherited);
}
