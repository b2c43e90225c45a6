// Registers a kernel as a split ROCm build does, and launches it. The argument is the file of the
// marker that stands in for its code.
#include "check.h"
#include <hip/hip_runtime_api.h>
#include <sys/mman.h>

void **__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void **binary, const void *stub, char *function, const char *name,
                           unsigned limit, void *thread, void *block, dim3 *threads, dim3 *blocks,
                           int *warp);

static struct {
    unsigned magic, version;
    void *marker;
    size_t index;
} wrapper = {0x4b504948, 1, NULL, 1};

static void stub(void) {}

int main(int argument_count, char **arguments) {
    FILE *file = fopen(arguments[1], "rb");
    wrapper.marker = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    void **binary = __hipRegisterFatBinary(&wrapper);
    __hipRegisterFunction(binary, stub, "axpy", "axpy", -1, NULL, NULL, NULL, NULL, NULL);

    int count = 1000;
    void *x, *view[2] = {0};
    CHECK(hipMalloc(&x, MIB) || hipMalloc(&view[1], MIB));
    SHOW(x), SHOW(view[1]);
    dim3 one = {1, 1, 1};
    CHECK(hipLaunchKernel(stub, one, one, (void *[]){&count, &x, view}, 0, NULL));
}
