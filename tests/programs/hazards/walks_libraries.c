// Allocates from a new place while another thread holds the loader's list and waits for this one.
#include "hazard.h"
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

static __attribute__((noipa)) void new_place(void) { churn(1); }

int main(void) {
    alarm(30);
    sem_init(&inside, 0, 0);
    sem_init(&done, 0, 0);
    churn(2);
    pthread_t walker = start_thread(walk, 0);
    sem_wait(&inside);
    new_place();
    sem_post(&done);
    pthread_join(walker, 0);
}
