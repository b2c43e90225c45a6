// Allocates by turns on the thread's stack and on a coroutine's.
#include "hazard.h"
#include <ucontext.h>

static ucontext_t outer, inner;

static void coroutine(void) {
    for (;;) {
        churn(3);
        swapcontext(&inner, &outer);
    }
}

int main(void) {
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = malloc(64 << 10), .ss_size = 64 << 10};
    makecontext(&inner, coroutine, 0);
    for (int i = 0; i < 3; i++) {
        swapcontext(&outer, &inner);
        churn(3);
    }
}
