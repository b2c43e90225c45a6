#include "copy.h"
#include "array.h"
#include "clock.h"
#include "memory.h"

static Status check_side(const Side *side, const Copy *copy) {
    if (side->array) return require(object_get(ARRAY, side->array), INVALID_HANDLE);
    return require(copy->height <= 1 || side->pitch >= copy->width, INVALID_VALUE);
}

Status copy_check(const Copy *copy) {
    return check_side(&copy->to, copy) ?: check_side(&copy->from, copy);
}

bool side_is_on_device(const Side *side) {
    return side->array || arena_space(side->address) <= MANAGED_SPACE;
}

// -1 where nothing lives at the address.
static int device_of(const Side *side) {
    Pointee pointee;
    if (side->array) return ((const Array *)side->array)->device;
    return memory_describe(side->address, &pointee) ? pointee.device : -1;
}

static int speed_of(const Side *to, const Side *from) {
    Pointee pinned;
    if (!side_is_on_device(to) || !side_is_on_device(from)) {
        const Side *host = side_is_on_device(to) ? from : to;
        return memory_describe(host->address, &pinned) ? PINNED_SPEED : PAGEABLE_SPEED;
    }
    int target = device_of(to), source = device_of(from);
    return target >= 0 && source >= 0 && target != source ? PEER_SPEED : DEVICE_SPEED;
}

static char *row_of(const Side *side, size_t y, size_t z) {
    return (char *)side->address + ((side->z + z) * side->height + side->y + y) * side->pitch +
           side->x;
}

static void write_to_host(const Copy *copy) {
    for (size_t z = 0; z < copy->depth; z++)
        for (size_t y = 0; y < copy->height; y++)
            if (side_is_on_device(&copy->from))
                memset(row_of(&copy->to, y, z), 0, copy->width);
            else
                memmove(row_of(&copy->to, y, z), row_of(&copy->from, y, z), copy->width);
}

void copy_run(const Copy *copy, int device) {
    ledger_count(COPIES);
    clock_advance(device,
                  copy->width * copy->height * copy->depth / speed_of(&copy->to, &copy->from));
    if (!side_is_on_device(&copy->to)) write_to_host(copy);
}
