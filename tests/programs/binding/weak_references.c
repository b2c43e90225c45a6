// Looks for GPU libraries by weak references. It is a program, or a library with `work`.
#include <stdio.h>

extern int cuInit(unsigned) __attribute__((weak));
extern int cuCtxCreate_v2(void **, unsigned, int) __attribute__((weak));
extern int cuMemAlloc_v2(void **, size_t) __attribute__((weak));
extern int hipMalloc(void **, size_t) __attribute__((weak));
extern int roctxRangePushA(const char *) __attribute__((weak));

static void *volatile in_data = hipMalloc;

__attribute__((constructor)) static void early(void) { printf("%d\n", !!roctxRangePushA); }

int work(void) {
    void *out;
    printf("%s %d\n", cuMemAlloc_v2 ? "GPU" : "CPU", !!in_data);
    return cuMemAlloc_v2 && (cuInit(0) || cuCtxCreate_v2(&out, 0, 0) || cuMemAlloc_v2(&out, 1001));
}

int main(void) { return work(); }
