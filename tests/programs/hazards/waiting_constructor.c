// A library whose constructor, which holds the loader's lock, waits for a thread that calls the
// GPU.
#include <semaphore.h>

extern sem_t loading, loaded;

__attribute__((constructor)) static void on_load(void) {
    sem_post(&loading);
    sem_wait(&loaded);
}
