// What every file of the core shares. The core is the device itself, beneath both the CUDA driver
// and HIP, and knows neither's types.
//
// Calls that can fail are chained with GNU C's `first() ?: second()`: the first error is the
// result.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// The CUDA driver, the CUDA runtime and HIP agree on these numbers.
typedef int Status;
enum {
    OK = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    FILE_NOT_FOUND = 301,
    INVALID_HANDLE = 400,
    ILLEGAL_STATE = 401,
    NOT_FOUND = 500,
    NOT_READY = 600,
    CONTEXT_IS_DESTROYED = 709,
    ALREADY_REGISTERED = 712,
    NOT_REGISTERED = 713,
    NOT_SUPPORTED = 801,
    CAPTURE_UNSUPPORTED = 900,
    CAPTURE_INVALIDATED = 901,
    CAPTURE_MERGE = 902,
    CAPTURE_UNMATCHED = 903,
    CAPTURE_IMPLICIT = 906,
    CAPTURED_EVENT = 907,
    CAPTURE_WRONG_THREAD = 908,
    GRAPH_UPDATE_FAILED = 910,
};

// A handle as the program gave it: not yet checked.
typedef const void *Handle;
// The program's variable for a handle or an address, whatever type its API gives that.
typedef void *Out;

static inline Status give(Out out, const void *value) {
    if (!out) return INVALID_VALUE;
    memcpy(out, &value, sizeof value);
    return OK;
}

// Stores a result through a pointer that must not be null, or through one that may be.
#define STORE(out, value) ((out) ? (*(out) = (value), OK) : INVALID_VALUE)
#define STORE_OPTIONAL(out, value) ((void)STORE(out, value))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline size_t round_up(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}
static inline Status require(bool holds, Status otherwise) { return holds ? OK : otherwise; }

// Where the two libraries that are built on the core differ. Each defines this.
typedef struct {
    bool is_hip;           // HIP has a context without being asked, two devices, and no NVML
    const void *extra_end; // the key that ends a launch's `extra` list
} Platform;
extern const Platform platform;

// Holds the one recursive lock until the end of the block. Launches and copies do without it.
#define LOCKED __attribute__((cleanup(lock_drop), unused)) int lock_held = lock_take()
int lock_take(void);
void lock_drop(int *held);
