// Reads what a driver knows of a kernel from its code: PTX, a cubin, an AMD code object, or a
// container of those. Images come from compilers and are trusted.
#pragma once
#include "core/base.h"

typedef struct {
    size_t offset, size;
} Parameter;

typedef struct {
    bool found;
    Parameter *parameters; // to be freed
    size_t parameter_count;
    int registers, shared_bytes, local_bytes; // 0 where the image does not say
} KernelFacts;

// The bytes to copy. 0 for a compiler's wrapper, which lives as long as its module.
size_t image_size(const void *image);
bool image_may_hold(const void *image, const char *name);
KernelFacts image_inspect(const void *image, const char *name);

// For the readers of each format.
typedef const unsigned char *Bytes;
#define READ(type, bytes, offset)                                                                  \
    ({                                                                                             \
        type value_read;                                                                           \
        memcpy(&value_read, (Bytes)(bytes) + (offset), sizeof value_read);                         \
        value_read;                                                                                \
    })
void facts_set_parameter(KernelFacts *facts, size_t index, Parameter parameter);
KernelFacts inspect_ptx(const char *text, const char *name);
KernelFacts inspect_cubin(Bytes elf, const char *name);
KernelFacts inspect_code_object(Bytes elf, const char *name);
