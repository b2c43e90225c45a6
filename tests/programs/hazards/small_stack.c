// All the shim's work, from opening the log on, happens on a half-used 64 KiB stack.
#include "hazard.h"

static void *work(void *unused) {
    volatile char used[24 << 10];
    used[0] = 0;
    churn(20000 + used[0]);
    return unused;
}

int main(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    // Some systems allow no smaller stack than 128 KiB.
    long least = sysconf(_SC_THREAD_STACK_MIN);
    CHECK(pthread_attr_setstacksize(&attributes, least > 64 << 10 ? least : 64 << 10) == 0);
    CHECK(pthread_create(&thread, &attributes, work, 0) == 0);
    pthread_join(thread, 0);
}
