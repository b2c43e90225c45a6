// Ends without returning from main, in the way that its argument names.
#include "hazard.h"

static void on_signal(int number) { _exit(7); }

static void *last_thread(void *main_thread) {
    pthread_join((pthread_t)main_thread, 0);
    churn(10);
    return 0;
}

int main(int argc, char **argv) {
    churn(2000);
    if (!strcmp(argv[1], "_exit")) _exit(7);
    if (!strcmp(argv[1], "quick_exit")) quick_exit(7);
    if (!strcmp(argv[1], "handler")) signal(SIGUSR1, on_signal), raise(SIGUSR1);
    start_thread(last_thread, (void *)pthread_self());
    pthread_exit(0);
}
