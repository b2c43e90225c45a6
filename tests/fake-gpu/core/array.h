// Arrays: device memory that has a handle and no address. One costs its elements, with no padding.
#pragma once
#include "ledger.h"
#include "object.h"

// A height or depth of 0 leaves that dimension out. Both APIs number formats and flags alike.
typedef struct {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
} ArrayShape;

typedef struct {
    Object object;
    ArrayShape shape;
    int device;
    Charge charge; // nothing for a mipmap's level, or where mapping is deferred
} Array;

Status array_create(Out out, ArrayShape shape);
Status array_create_mipmap(Out out, ArrayShape shape, unsigned levels);
Status array_mipmap_level(Out out, Handle mipmap, unsigned level);
// The kind is ARRAY or MIPMAP.
Status array_destroy(Kind kind, Handle handle);
Status array_shape(Handle handle, ArrayShape *out);
size_t array_bytes(ArrayShape shape);
// 1 for a null handle: extents count elements if an array takes part in a copy, else bytes.
size_t array_element_bytes(Handle handle);
