// libamdhip64, built once for each HIP_MAJOR. Each export translates its arguments and calls the
// core or, as in the real library, calls another export, which a preloaded library then sees too.
#pragma once
#include "core/array.h"
#include "core/memory.h"
#include "core/twin.h"
#include "core/work.h"
#include <hip/hip_runtime_api.h>

// Sets what hipGetLastError gives. Before HIP 7, a call that succeeds overwrites it too.
hipError_t note(Status status);
// Whether the version that the library gives is this one or later.
bool version_is_from(int major, int minor);
// For where AMD's library reads memory that is not there. It ends the process.
void undefined_behaviour(const char *what) __attribute__((noreturn));

// The core's kernel for a registered host stub. Null for anything else.
Handle kernel_of_stub(const void *stub);
// Null for a variable that is not registered.
char *address_of_variable(const void *variable);

static inline Dimensions dimensions_of(dim3 size) { return (Dimensions){size.x, size.y, size.z}; }

static inline Status launch_stub(const void *stub, dim3 grid, dim3 block, void **arguments,
                                 size_t shared_bytes, Handle stream) {
    Launch launch = {kernel_of_stub(stub), dimensions_of(grid), dimensions_of(block),
                     shared_bytes,         arguments,           NULL};
    return launch.kernel ? submit_launch(launch, stream) : hipErrorInvalidDeviceFunction;
}

// Positions and widths count an array's elements, and otherwise bytes.
static inline Side side_3d(hipArray_t array, hipPos position, hipPitchedPtr pointer) {
    return (Side){pointer.ptr,  array,      position.x * array_element_bytes(array),
                  position.y,   position.z, pointer.pitch,
                  pointer.ysize};
}

static inline Copy copy_3d(const hipMemcpy3DParms *copy) {
    return (Copy){side_3d(copy->dstArray, copy->dstPos, copy->dstPtr),
                  side_3d(copy->srcArray, copy->srcPos, copy->srcPtr),
                  copy->extent.width * array_element_bytes(copy->srcArray ?: copy->dstArray),
                  copy->extent.height, copy->extent.depth};
}
