#include "module.h"
#include "allocation.h"
#include <stdio.h>
#include <stdlib.h>

enum { GLOBAL_BYTES = 1 << 16 };

typedef struct {
    Object object;
    const void *image;
    void *copy;          // the program may free its image once the load returns
    uint64_t context_id; // 0 for a LIBRARY
    int device;          // for HIP: the one that was current when it was loaded
} Module;

typedef struct {
    Object object; // owns the allocation
    char *name;
} Global;

static void clean_up_module(void *module) { free(((Module *)module)->copy); }
static void clean_up_global(void *global) { free(((Global *)global)->name); }

static void clean_up_kernel(void *object) {
    Kernel *kernel = object;
    free(kernel->name);
    free(kernel->facts.parameters);
}

Status module_load(Kind kind, Out out, const void *image) {
    Context *context = NULL;
    Status error = require(out && image, INVALID_VALUE)
                       ?: kind == MODULE ? context_current(&context)
                                         : OK;
    if (error) return error;
    Module *module = object_new(kind, sizeof *module, context, clean_up_module);
    size_t size = image_size(image);
    module->copy = size ? memcpy(malloc(size), image, size) : NULL;
    module->image = module->copy ?: image;
    module->context_id = context ? context->id : 0;
    if (platform.is_hip && !context_current(&context)) module->device = context->device;
    return give(out, module);
}

Status module_load_file(Kind kind, Out out, const char *path) {
    FILE *file = path ? fopen(path, "rb") : NULL;
    if (!file) return FILE_NOT_FOUND;
    fseek(file, 0, SEEK_END);
    size_t size = ftell(file);
    rewind(file);
    char *image = calloc(size + 1, 1);
    Status status =
        fread(image, 1, size, file) == size ? module_load(kind, out, image) : INVALID_IMAGE;
    free(image);
    fclose(file);
    return status;
}

static Kernel *find_or_add(void *owner, const void *image, const char *name, uint64_t context_id) {
    Kind kind = context_id ? FUNCTION : KERNEL;
    for (Object *child = ((Object *)owner)->first_child; child; child = child->next) {
        Kernel *known = object_get(kind, child);
        if (known && known->context_id == context_id && !strcmp(known->name, name)) return known;
    }
    Kernel *kernel = object_new(kind, sizeof *kernel, owner, clean_up_kernel);
    *kernel = (Kernel){kernel->object, image, strdup(name), .context_id = context_id};
    return kernel;
}

Status module_get_kernel(Kind kind, Out out, Handle handle, const char *name) {
    LOCKED;
    Module *module = object_get(kind, handle);
    return require(module, INVALID_HANDLE) ?: require(name, INVALID_VALUE)
           ?: require(image_may_hold(module->image, name), NOT_FOUND)
           ?: give(out, find_or_add(module, module->image, name, module->context_id));
}

static Global *find_global(const Object *module, const char *name) {
    for (Object *child = module->first_child; child; child = child->next) {
        Global *known = object_get(GLOBAL, child);
        if (known && child->first_child && !strcmp(known->name, name)) return known;
    }
    return NULL;
}

Status module_get_global(Kind kind, Out address, size_t *size, Handle handle, const char *name) {
    LOCKED;
    Object *module = object_get(kind, handle);
    Context *context;
    Status error = require(module, INVALID_HANDLE) ?: require(name, INVALID_VALUE) ?: context_current(&context);
    if (error) return error;
    Global *global = find_global(module, name);
    if (!global) {
        global = object_new(GLOBAL, sizeof *global, module, clean_up_global);
        global->name = strdup(name);
        Allocation *made, wanted = {.origin = VARIABLE, .device = context->device};
        if ((error = allocation_new(&made, wanted, GLOBAL_BYTES, global))) return error;
    }
    give(address, ((Allocation *)global->object.first_child)->range->address);
    STORE_OPTIONAL(size, GLOBAL_BYTES);
    return OK;
}

Kernel *kernel_of_either_kind(Handle handle) {
    return object_get(FUNCTION, handle) ?: object_get(KERNEL, handle);
}

// Read on first use: it may mean unpacking megabytes of machine code.
static const KernelFacts *facts_of(Kernel *kernel) {
    if (!kernel) return NULL;
    LOCKED;
    if (!kernel->inspected) kernel->facts = image_inspect(kernel->image, kernel->name);
    kernel->inspected = true;
    return &kernel->facts;
}

Status kernel_name(Kind kind, Handle handle, const char **out) {
    Kernel *kernel = object_get(kind, handle);
    return kernel ? STORE(out, kernel->name) : INVALID_HANDLE;
}

Status kernel_owner(Kind kind, Handle handle, Out out) {
    Kernel *kernel = object_get(kind, handle);
    return kernel ? give(out, kernel->object.owner) : INVALID_HANDLE;
}

int kernel_device(const Kernel *kernel) { return ((const Module *)kernel->object.owner)->device; }

Status kernel_parameter(Kind kind, Handle handle, size_t index, size_t *offset, size_t *size) {
    const KernelFacts *facts = facts_of(object_get(kind, handle));
    if (!facts) return INVALID_HANDLE;
    if (index >= facts->parameter_count) return INVALID_VALUE;
    STORE_OPTIONAL(size, facts->parameters[index].size);
    return STORE(offset, facts->parameters[index].offset);
}

Status kernel_parameter_count(Kind kind, Handle handle, size_t *out) {
    const KernelFacts *facts = facts_of(object_get(kind, handle));
    if (!facts) return INVALID_HANDLE;
    return facts->found ? STORE(out, facts->parameter_count) : INVALID_VALUE;
}

Status kernel_attribute(Kind kind, Handle handle, int attribute, int *out) {
    enum {
        MAX_THREADS,
        SHARED_BYTES,
        CONSTANT_BYTES,
        LOCAL_BYTES,
        REGISTERS,
        PTX_VERSION,
        BINARY_VERSION,
        MAX_DYNAMIC_SHARED_BYTES = 8
    };
    const KernelFacts *facts = facts_of(object_get(kind, handle));
    if (!facts) return INVALID_HANDLE;
    switch (attribute) {
    case MAX_THREADS: return STORE(out, 1024);
    case SHARED_BYTES: return STORE(out, facts->shared_bytes);
    case LOCAL_BYTES: return STORE(out, facts->local_bytes);
    case REGISTERS: return STORE(out, facts->registers ?: 32);
    case PTX_VERSION:
    case BINARY_VERSION: return STORE(out, 90);
    case MAX_DYNAMIC_SHARED_BYTES: return STORE(out, 49152 - facts->shared_bytes);
    default: return STORE(out, 0);
    }
}

Status kernel_get_function(Out out, Handle handle) {
    LOCKED;
    Kernel *kernel = object_get(KERNEL, handle);
    Context *context;
    return require(kernel, INVALID_HANDLE) ?: context_current(&context)
           ?: give(out, find_or_add(kernel, kernel->image, kernel->name, context->id));
}

static const char *buffer_in(void **extra) {
    const void *buffer_key = (void *)1;
    for (; extra && *extra && *extra != platform.extra_end; extra += 2)
        if (*extra == buffer_key) return extra[1];
    return NULL;
}

void **kernel_copy_arguments(Handle handle, void **arguments, void **extra) {
    const KernelFacts *facts = facts_of(kernel_of_either_kind(handle));
    const char *buffer = buffer_in(extra);
    size_t count = facts ? facts->parameter_count : 0;
    if (!count || !(buffer || arguments)) return NULL;
    Parameter last = facts->parameters[count - 1];
    void **copy = malloc(count * sizeof *copy + last.offset + last.size);
    for (size_t i = 0; i < count; i++) {
        Parameter parameter = facts->parameters[i];
        const void *value = buffer ? buffer + parameter.offset : arguments[i];
        copy[i] = memcpy((char *)(copy + count) + parameter.offset, value, parameter.size);
    }
    return copy;
}
