// A leak under frames of several shapes. Each adds to its callee's result, so none is a tail call.
#include <alloca.h>
#include <cuda_runtime_api.h>

__attribute__((noipa)) static int inner(void) {
    void *block;
    return cudaMalloc(&block, 8 << 20) + 1;
}

__attribute__((noipa)) static int with_alloca(int size) {
    volatile char *room = alloca(size);
    room[0] = 1;
    return inner() + room[0];
}

__attribute__((noipa)) static int outer(int size) {
    volatile char large[70000];
    large[size] = 1;
    return with_alloca(size) + large[size];
}

int main(void) {
    int sum = 0;
    for (int step = 0; step < 16; step++)
        sum += outer(16 * step + 1);
    return sum != 16 * 3;
}
