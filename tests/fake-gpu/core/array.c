#include "array.h"
#include "capture.h"
#include "context.h"
#include "formats.h"

enum { LAYERED = 0x01, CUBEMAP = 0x04, SPARSE = 0x40, DEFERRED_MAPPING = 0x80 };

static size_t element_bytes(ArrayShape shape) {
    return format_bytes(shape.format) * shape.channels;
}

size_t array_bytes(ArrayShape shape) {
    return shape.width * (shape.height ?: 1) * (shape.depth ?: 1) * element_bytes(shape);
}

static size_t halve(size_t extent) { return extent > 1 ? extent / 2 : extent; }

static ArrayShape next_level(ArrayShape shape) {
    shape.width = halve(shape.width);
    shape.height = halve(shape.height);
    if (!(shape.flags & (LAYERED | CUBEMAP))) shape.depth = halve(shape.depth);
    return shape;
}

static void clean_up(void *array) { ledger_give_back(((Array *)array)->charge); }

static Array *new_array(Kind kind, void *owner, ArrayShape shape, Charge charge) {
    Array *array = object_new(kind, sizeof *array, owner, clean_up);
    *array = (Array){array->object, shape, charge.device, charge};
    return array;
}

static Status create(Array **out, Kind kind, ArrayShape shape, size_t bytes) {
    Context *context;
    Status error = context_current(&context) ?: require(bytes, INVALID_VALUE) ?: capture_check_unsafe();
    if (error) return error;
    if (shape.flags & (SPARSE | DEFERRED_MAPPING)) bytes = 0;
    Charge charge = {DEVICE_MEMORY, context->device, bytes};
    return ledger_take(charge) ?: STORE(out, new_array(kind, context, shape, charge));
}

Status array_create(Out out, ArrayShape shape) {
    LOCKED;
    Array *array;
    return require(out, INVALID_VALUE) ?: create(&array, ARRAY, shape, array_bytes(shape)) ?: give(out, array);
}

Status array_create_mipmap(Out out, ArrayShape shape, unsigned wanted_levels) {
    LOCKED;
    ArrayShape levels[64] = {shape};
    size_t count = 1, bytes = array_bytes(shape);
    for (; count < wanted_levels && count < COUNT_OF(levels); count++) {
        levels[count] = next_level(levels[count - 1]);
        if (array_bytes(levels[count]) == array_bytes(levels[count - 1])) break;
        bytes += array_bytes(levels[count]);
    }
    Array *mipmap;
    Status error = require(out, INVALID_VALUE) ?: create(&mipmap, MIPMAP, shape, bytes);
    if (error) return error;
    while (count--) // an owner lists its newest child first
        new_array(ARRAY, mipmap, levels[count], (Charge){.device = mipmap->device});
    return give(out, mipmap);
}

Status array_mipmap_level(Out out, Handle handle, unsigned level) {
    LOCKED;
    Object *mipmap = object_get(MIPMAP, handle);
    if (!mipmap) return INVALID_HANDLE;
    Object *array = mipmap->first_child;
    while (array && level--)
        array = array->next;
    return array ? give(out, array) : INVALID_VALUE;
}

Status array_destroy(Kind kind, Handle handle) {
    LOCKED;
    Array *array = object_get(kind, handle);
    if (!array) return INVALID_HANDLE;
    ledger_count_free(array->charge);
    object_delete(array);
    return OK;
}

Status array_shape(Handle handle, ArrayShape *out) {
    Array *array = object_get(ARRAY, handle);
    return array ? STORE(out, array->shape) : INVALID_HANDLE;
}

size_t array_element_bytes(Handle handle) {
    Array *array = object_get(ARRAY, handle);
    return array ? element_bytes(array->shape) : 1;
}
