// Makes its first GPU calls, lookups and stacks while another thread holds the lock on the loader's
// list and waits for this one.
#include "hazard.h"
#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>

static sem_t inside, done;

static int wait_for_main(struct dl_phdr_info *info, size_t size, void *data) {
    sem_post(&inside);
    sem_wait(&done);
    return 1;
}

static void *walk(void *unused) {
    dl_iterate_phdr(wait_for_main, 0);
    return unused;
}

static void on_signal(int number) { churn(1); }

int main(void) {
    alarm(30);
    sem_init(&inside, 0, 0);
    sem_init(&done, 0, 0);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    pthread_t walker = start_thread(walk, 0);
    sem_wait(&inside);
    churn(2);
    CHECK(dlsym(driver, "cuMemAllocPitch_v2") && !dlsym(RTLD_DEFAULT, "hipMalloc"));
    // This unloads nothing, but the shim cannot know that.
    dlclose(driver);
    churn(1);
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    sem_post(&done);
    pthread_join(walker, 0);
}
