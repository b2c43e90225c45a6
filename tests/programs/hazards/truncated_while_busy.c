// Truncates the log while four threads are recording as fast as they can.
#include "hazard.h"

static void *work(void *unused) {
    churn(5000);
    return unused;
}

int main(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        threads[i] = start_thread(work, 0);
    while (__sync_fetch_and_add(&tally[FREES], 0) < 6000)
        usleep(50);
    truncate("run.ndjson", 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], 0);
    churn(2000);
}
