// Allocates from generated code, which has no unwind tables and a wild frame pointer.
#include "hazard.h"

#if defined(__x86_64__)
// push rbp; mov ebp, 1; call rdi; pop rbp; ret
static const unsigned char call_argument[] = {0x55, 0xbd, 1, 0, 0, 0, 0xff, 0xd7, 0x5d, 0xc3};
#else
// stp x29, x30, [sp, -16]!; mov x29, 1; blr x0; ldp x29, x30, [sp], 16; ret
static const unsigned call_argument[] = {0xa9bf7bfd, 0xd280003d, 0xd63f0000, 0xa8c17bfd,
                                         0xd65f03c0};
#endif

static void called_from_jit(void) { churn(3); }

int main(void) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, call_argument, sizeof call_argument);
    CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
    __builtin___clear_cache(code, code + sizeof call_argument);
    ((void (*)(void (*)(void)))code)(called_from_jit);
}
