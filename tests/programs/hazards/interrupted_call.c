// A signal interrupts a GPU call, and its handler does as the first argument says: `jump` out,
// `call` the GPU, or `return`. With a second argument the handler has a stack of its own.
#include "hazard.h"
#include <cuda.h>
#include <dlfcn.h>
#include <setjmp.h>

static sigjmp_buf back;
static const char *action;

static void on_signal(int number) {
    if (!strcmp(action, "jump")) siglongjmp(back, 1);
    if (!strcmp(action, "call")) churn(1);
}

static __attribute__((noipa)) void churn_deeper(void) {
    volatile char frame[20000];
    frame[0] = 0;
    churn(5 + frame[0]);
}

int main(int argc, char **argv) {
    action = argv[1];
    CHECK(sigaltstack(&(stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20}, 0) == 0);
    int flags = argc > 2 ? SA_ONSTACK : 0;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = flags}, 0);
    churn(5);
    for (int round = 0; round < 2; round++) {
        if (!sigsetjmp(back, 1)) {
            *(int *)dlsym(RTLD_DEFAULT, "armed") = 1;
            cuCtxSynchronize();
        }
        // The next call may come from above the abandoned one on the stack, or from below.
        round ? churn(5) : churn_deeper();
    }
}
