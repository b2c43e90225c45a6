// A thread with a pending cancellation must get through every GPU call.
#include "hazard.h"

static int finished;

static void *work(void *unused) {
    pthread_cancel(pthread_self());
    churn(2000);
    finished = 1;
    pthread_testcancel();
    return unused;
}

int main(void) {
    void *result;
    pthread_join(start_thread(work, 0), &result);
    CHECK(finished && result == PTHREAD_CANCELED);
}
