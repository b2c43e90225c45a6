// 64 threads free each other's blocks, whose addresses are reused at once.
#include "hazard.h"

enum { THREADS = 64, SLOTS = 4 };
static void *slots[SLOTS];
static int rounds;

static void *swap(void *unused) {
    for (int i = 0; i < rounds; i++)
        give(__atomic_exchange_n(&slots[i % SLOTS], take(2001), __ATOMIC_ACQ_REL));
    return unused;
}

int main(int argc, char **argv) {
    rounds = atoi(argv[1]);
    for (int i = 0; i < SLOTS; i++)
        slots[i] = take(2001);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(swap, 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], 0);
    for (int i = 0; i < SLOTS; i++)
        give(slots[i]);
}
