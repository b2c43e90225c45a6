// The launch protocol that nvcc and hipcc both generate: register each host stub, push a
// configuration, pop it.
#include "kernel.h"
#include <stdlib.h>

typedef struct {
    unsigned x, y, z;
} dim3;
typedef struct {
    dim3 grid, block;
    size_t shared;
    void *stream;
} Config;
static __thread Config pushed;
static Kernel *registered[1 << 17];

static Kernel **slot(const void *stub) {
    size_t i = (uintptr_t)stub * 0x9E3779B97F4A7C15ul >> 47;
    while (registered[i] && registered[i]->host_stub != stub)
        i = (i + 1) & 0x1ffff;
    return &registered[i];
}
static void **register_binary(void **wrapper) {
    void **module = malloc(sizeof *module);
    *module = wrapper[1];
    return module;
}
static void register_function(void **module, const void *stub, const char *name) {
    Kernel *kernel = *slot(stub) = malloc(sizeof *kernel);
    *kernel = (Kernel){.name = name, .params = LAYOUT_UNREAD, .host_stub = stub, .fatbin = *module};
}
static int pop(dim3 *grid, dim3 *block, size_t *shared, void **stream) {
    *grid = pushed.grid, *block = pushed.block, *shared = pushed.shared, *stream = pushed.stream;
    return 0;
}
