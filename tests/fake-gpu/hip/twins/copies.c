// Copies and memsets. The addresses decide a copy's direction, whatever its kind says.
#include "hip/hip.h"

static hipError_t blocking(Copy copy) { return note(submit_blocking_copy(copy, DEFAULT_STREAM)); }
static hipError_t ordered(Copy copy, hipStream_t stream) {
    return note(submit_copy(copy, on(stream)));
}

hipError_t SPT(hipMemcpy)(void *to, const void *from, size_t bytes, hipMemcpyKind kind) {
    return blocking(copy_flat(to, from, bytes));
}

hipError_t SPT(hipMemcpyAsync)(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
    return ordered(copy_flat(to, from, bytes), stream);
}

// Symbols

hipError_t SPT(hipMemcpyToSymbol)(const void *symbol, const void *from, size_t bytes, size_t offset,
                                  hipMemcpyKind kind) {
    char *to = address_of_variable(symbol);
    return to ? SPT(hipMemcpy)(to + offset, from, bytes, kind) : note(hipErrorInvalidSymbol);
}

hipError_t SPT(hipMemcpyFromSymbol)(void *to, const void *symbol, size_t bytes, size_t offset,
                                    hipMemcpyKind kind) {
    char *from = address_of_variable(symbol);
    return from ? SPT(hipMemcpy)(to, from + offset, bytes, kind) : note(hipErrorInvalidSymbol);
}

hipError_t SPT(hipMemcpyToSymbolAsync)(const void *symbol, const void *from, size_t bytes,
                                       size_t offset, hipMemcpyKind kind, hipStream_t stream) {
    char *to = address_of_variable(symbol);
    return to ? ordered(copy_flat(to + offset, from, bytes), stream) : note(hipErrorInvalidSymbol);
}

hipError_t SPT(hipMemcpyFromSymbolAsync)(void *to, const void *symbol, size_t bytes, size_t offset,
                                         hipMemcpyKind kind, hipStream_t stream) {
    char *from = address_of_variable(symbol);
    return from ? ordered(copy_flat(to, from + offset, bytes), stream)
                : note(hipErrorInvalidSymbol);
}

// Two and three dimensions

static Side rows_at(const void *address, size_t pitch) {
    return (Side){.address = address, .pitch = pitch};
}
static Side rows_in(Handle array, size_t x, size_t y) {
    return (Side){.array = array, .x = x, .y = y};
}

hipError_t SPT(hipMemcpy2D)(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                            size_t width, size_t height, hipMemcpyKind kind) {
    return blocking((Copy){rows_at(to, to_pitch), rows_at(from, from_pitch), width, height, 1});
}

hipError_t SPT(hipMemcpy2DAsync)(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                 size_t width, size_t height, hipMemcpyKind kind,
                                 hipStream_t stream) {
    return ordered((Copy){rows_at(to, to_pitch), rows_at(from, from_pitch), width, height, 1},
                   stream);
}

hipError_t SPT(hipMemcpy2DToArray)(hipArray_t to, size_t x, size_t y, const void *from,
                                   size_t pitch, size_t width, size_t height, hipMemcpyKind kind) {
    return blocking((Copy){rows_in(to, x, y), rows_at(from, pitch), width, height, 1});
}

hipError_t SPT(hipMemcpy2DToArrayAsync)(hipArray_t to, size_t x, size_t y, const void *from,
                                        size_t pitch, size_t width, size_t height,
                                        hipMemcpyKind kind, hipStream_t stream) {
    return ordered((Copy){rows_in(to, x, y), rows_at(from, pitch), width, height, 1}, stream);
}

hipError_t SPT(hipMemcpy2DFromArray)(void *to, size_t pitch, hipArray_const_t from, size_t x,
                                     size_t y, size_t width, size_t height, hipMemcpyKind kind) {
    return blocking((Copy){rows_at(to, pitch), rows_in(from, x, y), width, height, 1});
}

hipError_t SPT(hipMemcpy2DFromArrayAsync)(void *to, size_t pitch, hipArray_const_t from, size_t x,
                                          size_t y, size_t width, size_t height, hipMemcpyKind kind,
                                          hipStream_t stream) {
    return ordered((Copy){rows_at(to, pitch), rows_in(from, x, y), width, height, 1}, stream);
}

hipError_t SPT(hipMemcpy3D)(const hipMemcpy3DParms *copy) { return blocking(copy_3d(copy)); }

hipError_t SPT(hipMemcpy3DAsync)(const hipMemcpy3DParms *copy, hipStream_t stream) {
    return ordered(copy_3d(copy), stream);
}

// Memsets

static hipError_t fill(void *to, size_t pitch, int value, size_t width, size_t height,
                       hipStream_t stream) {
    return note(submit_fill((Fill){to, value & 0xff, 1, width, height, pitch}, on(stream)));
}

hipError_t SPT(hipMemset)(void *to, int value, size_t bytes) {
    return fill(to, 0, value, bytes, 1, NULL);
}

hipError_t SPT(hipMemsetAsync)(void *to, int value, size_t bytes, hipStream_t stream) {
    return fill(to, 0, value, bytes, 1, stream);
}

hipError_t SPT(hipMemset2D)(void *to, size_t pitch, int value, size_t width, size_t height) {
    return fill(to, pitch, value, width, height, NULL);
}

hipError_t SPT(hipMemset2DAsync)(void *to, size_t pitch, int value, size_t width, size_t height,
                                 hipStream_t stream) {
    return fill(to, pitch, value, width, height, stream);
}

hipError_t SPT(hipMemset3D)(hipPitchedPtr to, int value, hipExtent extent) {
    return fill(to.ptr, to.pitch, value, extent.width, extent.height * extent.depth, NULL);
}

hipError_t SPT(hipMemset3DAsync)(hipPitchedPtr to, int value, hipExtent extent,
                                 hipStream_t stream) {
    return fill(to.ptr, to.pitch, value, extent.width, extent.height * extent.depth, stream);
}
