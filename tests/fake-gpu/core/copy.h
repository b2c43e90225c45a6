// Copies of one, two and three dimensions. Device memory reads as zeros.
#pragma once
#include "base.h"

// An address or an array. `x` and `pitch` are in bytes, and `height` is the rows in a slice.
typedef struct {
    const void *address;
    Handle array;
    size_t x, y, z, pitch, height;
} Side;

typedef struct {
    Side to, from;
    size_t width, height, depth;
} Copy;

static inline Side side_in_array(Handle array, size_t x) { return (Side){.array = array, .x = x}; }
static inline Side side_at(const void *address) { return (Side){.address = address}; }
static inline Copy copy_row(Side to, Side from, size_t bytes) {
    return (Copy){to, from, bytes, 1, 1};
}

static inline Copy copy_flat(const void *to, const void *from, size_t bytes) {
    return copy_row(side_at(to), side_at(from), bytes);
}

// Addresses are not checked, so that tests can plant a use after free.
Status copy_check(const Copy *copy);
void copy_run(const Copy *copy, int device);
bool side_is_on_device(const Side *side);
