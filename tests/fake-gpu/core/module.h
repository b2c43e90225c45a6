// Loaded code. A MODULE and its FUNCTIONs belong to one context; a LIBRARY and its KERNELs serve
// every context. A launch takes either kind of handle, but each refuses the other's queries.
#pragma once
#include "image/image.h"
#include "object.h"

typedef struct {
    Object object;
    const void *image;
    char *name;
    uint64_t context_id;   // 0 for a KERNEL
    const void *host_stub; // for HIP, whose graph nodes give it back
    bool inspected;
    KernelFacts facts;
} Kernel;

// The kind is MODULE or LIBRARY.
Status module_load(Kind kind, Out out, const void *image);
Status module_load_file(Kind kind, Out out, const char *path);
// A name is refused only where the image is PTX that has kernels and lacks this one.
Status module_get_kernel(Kind kind, Out out, Handle module, const char *name);
// Every global is GLOBAL_BYTES long.
Status module_get_global(Kind kind, Out address, size_t *size, Handle module, const char *name);

// The kind is FUNCTION or KERNEL.
Status kernel_name(Kind kind, Handle handle, const char **out);
Status kernel_owner(Kind kind, Handle handle, Out out);
Status kernel_parameter(Kind kind, Handle handle, size_t index, size_t *offset, size_t *size);
Status kernel_parameter_count(Kind kind, Handle handle, size_t *out);
// Both APIs number the attributes alike.
Status kernel_attribute(Kind kind, Handle handle, int attribute, int *out);
// The KERNEL's FUNCTION in the current context.
Status kernel_get_function(Out out, Handle kernel);

// For HIP: the device that the kernel's module was loaded on.
int kernel_device(const Kernel *kernel);
Kernel *kernel_of_either_kind(Handle handle);
// One block to free, of pointers and then values. Null if the layout is unknown.
void **kernel_copy_arguments(Handle handle, void **arguments, void **extra);
