// The calls that hipcc generates, which no C header declares.
#include "core/module.h"
#include "core/registry.h"
#include "hip.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

void **__hipRegisterFatBinary(const void *wrapper) { return (void **)registry_add_binary(wrapper); }

void __hipRegisterFunction(void **binary, const void *stub, char *device_function, const char *name,
                           unsigned thread_limit, void *thread, void *block, dim3 *block_size,
                           dim3 *grid_size, int *warp_size) {
    registry_add_symbol((Binary *)binary, stub, name);
}

void __hipRegisterVar(void **binary, void *variable, char *host_name, char *name, int external,
                      size_t bytes, int constant, int global) {
    registry_add_symbol((Binary *)binary, variable, name);
}

void __hipUnregisterFatBinary(void **handle) {
    Binary *binary = (Binary *)handle;
    registry_remove_binary(binary);
    object_destroy(LIBRARY, binary->loaded);
}

static __thread struct {
    dim3 grid, block;
    size_t shared_bytes;
    hipStream_t stream;
} pushed;

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                      hipStream_t stream) {
    pushed = (__typeof__(pushed)){grid, block, shared_bytes, stream};
    return OK;
}

hipError_t __hipPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                     hipStream_t *stream) {
    *grid = pushed.grid;
    *block = pushed.block;
    *shared_bytes = pushed.shared_bytes;
    *stream = pushed.stream;
    return OK;
}

static Handle library_of(const Symbol *symbol) {
    Binary *binary = symbol->binary;
    if (!binary->loaded) module_load(LIBRARY, &binary->loaded, binary->wrapper);
    return binary->loaded;
}

Handle kernel_of_stub(const void *stub) {
    Symbol *symbol = registry_find(stub);
    if (!symbol || symbol->kernel) return symbol ? symbol->kernel : NULL;
    LOCKED;
    Kernel *kernel;
    if (module_get_kernel(LIBRARY, &kernel, library_of(symbol), symbol->name)) return NULL;
    kernel->host_stub = stub;
    return symbol->kernel = kernel;
}

char *address_of_variable(const void *variable) {
    LOCKED;
    Symbol *symbol = registry_find(variable);
    char *address = NULL;
    if (symbol) module_get_global(LIBRARY, &address, NULL, library_of(symbol), symbol->name);
    return address;
}
