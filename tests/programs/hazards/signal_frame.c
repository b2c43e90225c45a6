// Allocates in a signal handler, on the thread's stack and on an alternate one.
#include "hazard.h"

static void on_signal(int number) { churn(3); }

int main(void) {
    CHECK(sigaltstack(&(stack_t){.ss_sp = malloc(64 << 10), .ss_size = 64 << 10}, 0) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, 0);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, 0);
    raise(SIGUSR1);
    raise(SIGUSR2);
}
