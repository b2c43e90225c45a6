// libcuda.so.1: each export translates its arguments and calls the core.
#pragma once
#include "core/memory.h"
#include "core/twin.h"
#include "core/work.h"
#include <cuda.h>

static inline void *at(CUdeviceptr address) { return (void *)address; }

static inline Charge charge_at(CUmemLocation location, size_t bytes) {
    if (location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        return (Charge){DEVICE_MEMORY, location.id, bytes};
    return (Charge){PINNED_MEMORY, 0, bytes};
}

static inline Side side_of(CUmemorytype type, const void *host, CUdeviceptr device, CUarray array,
                           Side place) {
    if (type == CU_MEMORYTYPE_ARRAY)
        place.array = array;
    else
        place.address = type == CU_MEMORYTYPE_HOST ? host : at(device);
    return place;
}

// These are macros because each takes several structs that differ only in what is not read.
#define SIDE_3D(copy, end)                                                                         \
    side_of((copy)->end##MemoryType, (copy)->end##Host, (copy)->end##Device, (copy)->end##Array,   \
            (Side){.x = (copy)->end##XInBytes,                                                     \
                   .y = (copy)->end##Y,                                                            \
                   .z = (copy)->end##Z,                                                            \
                   .pitch = (copy)->end##Pitch,                                                    \
                   .height = (copy)->end##Height})
#define COPY_3D(copy)                                                                              \
    ((Copy){SIDE_3D(copy, dst), SIDE_3D(copy, src), (copy)->WidthInBytes, (copy)->Height,          \
            (copy)->Depth})
#define LAUNCH(kernel, shape, arguments, extra)                                                    \
    ((Launch){kernel,                                                                              \
              {(shape)->gridDimX, (shape)->gridDimY, (shape)->gridDimZ},                           \
              {(shape)->blockDimX, (shape)->blockDimY, (shape)->blockDimZ},                        \
              (shape)->sharedMemBytes,                                                             \
              arguments,                                                                           \
              extra})
