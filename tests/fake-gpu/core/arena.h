// Addresses. The host cannot touch device addresses, and a range that was given back is the next
// one handed out for its size, as on a real driver. All but arena_space need the lock.
#pragma once
#include "base.h"

typedef enum { DEVICE_SPACE, MANAGED_SPACE, PINNED_SPACE, PAGEABLE_SPACE } Space;

typedef struct Range {
    char *address;
    size_t size;
    struct Allocation *user; // null while nothing lives here
    struct Range *next_spare;
} Range;

// Null when the space is used up.
Range *arena_take(Space space, size_t size);
void arena_give_back(Range *range);
// The range that holds this address, in use or not.
Range *arena_find(const void *address);
Space arena_space(const void *address);
