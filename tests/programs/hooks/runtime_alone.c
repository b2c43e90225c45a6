// A CUDA runtime that does not reach the driver in any way that can be followed.
#include <stddef.h>

int cudaMalloc(char **out, size_t size) {
    static char *top = (char *)0x7e0000000000;
    return size >> 40 ? 2 : (*out = top, top += size, 0);
}

int cudaFree(void) { return 0; }
int cudaMemcpy(void) { return 0; }
int cudaMemcpyAsync(void) { return 0; }
int cudaGetLastError(void) { return 2; }
int cudaRuntimeGetVersion(int *version) { return *version = 99000, 0; }
