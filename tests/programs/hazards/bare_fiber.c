// Allocates on a hand-made stack whose base holds no return address, and never returns from it.
#include "hazard.h"

static void fiber(void) {
    churn(3);
    _exit(0);
}

int main(void) {
    long *top = (long *)((char *)aligned_alloc(16, 1 << 20) + (1 << 20));
#if defined(__x86_64__)
    *--top = 0xdeadc0c0;
    __asm__ volatile("mov %0, %%rsp; jmp *%1" ::"r"(top), "r"(fiber) : "memory");
#else
    __asm__ volatile("mov sp, %0; mov x30, 0xc0c0; br %1" ::"r"(top), "r"(fiber) : "x30", "memory");
#endif
}
