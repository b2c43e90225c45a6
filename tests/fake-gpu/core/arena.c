#include "arena.h"
#include <stdlib.h>
#include <sys/mman.h>

enum { PAGE = 4096, SMALL_ALIGNMENT = 512, LARGE_BLOCK = 1 << 20, LARGE_ALIGNMENT = 2 << 20 };
enum { BUCKET_BITS = 14 };

typedef struct {
    char *start, *top, *end;
    Range **ranges; // in address order
    size_t count;
    Range *spare[1 << BUCKET_BITS]; // by a hash of the size
} Arena;

static Arena arenas[PAGEABLE_SPACE];

// Asks for less until it fits: an emulator or RLIMIT_AS may refuse terabytes.
static void map(Arena *arena) {
    for (size_t size = (size_t)4 << 40; size >= LARGE_BLOCK && !arena->start; size /= 2) {
        char *start =
            mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) continue;
        arena->start = arena->top = start;
        __atomic_store_n(&arena->end, start + size, __ATOMIC_RELEASE);
    }
}

static Range **spares_of_size(Arena *arena, size_t size) {
    return &arena->spare[size * 0x9E3779B97F4A7C15 >> (64 - BUCKET_BITS)];
}

static Range *carve(Arena *arena, size_t size, bool host_can_touch) {
    if (!arena->start) map(arena);
    size_t alignment = host_can_touch       ? PAGE
                       : size < LARGE_BLOCK ? SMALL_ALIGNMENT
                                            : LARGE_ALIGNMENT;
    char *address = (char *)round_up((uintptr_t)arena->top, alignment);
    if (address >= arena->end || size > (size_t)(arena->end - address)) return NULL;
    if (host_can_touch && mprotect(address, size, PROT_READ | PROT_WRITE)) return NULL;
    arena->top = address + size;

    bool full = !(arena->count & (arena->count + 1));
    if (full) arena->ranges = realloc(arena->ranges, 2 * (arena->count + 1) * sizeof(Range *));
    Range *range = arena->ranges[arena->count++] = malloc(sizeof *range);
    *range = (Range){.address = address, .size = size};
    return range;
}

Range *arena_take(Space space, size_t size) {
    for (Range **link = spares_of_size(&arenas[space], size); *link; link = &(*link)->next_spare) {
        Range *range = *link;
        if (range->size != size) continue;
        *link = range->next_spare;
        if (space == MANAGED_SPACE) mprotect(range->address, size, PROT_READ | PROT_WRITE);
        return range;
    }
    return carve(&arenas[space], size, space != DEVICE_SPACE);
}

void arena_give_back(Range *range) {
    Space space = arena_space(range->address);
    if (space != DEVICE_SPACE) madvise(range->address, range->size, MADV_DONTNEED);
    // The host loses its way into managed memory that is freed.
    if (space == MANAGED_SPACE) mprotect(range->address, range->size, PROT_NONE);
    Range **spares = spares_of_size(&arenas[space], range->size);
    range->next_spare = *spares;
    *spares = range;
}

static int compare(const void *key, const void *entry) {
    const char *address = key;
    const Range *range = *(Range *const *)entry;
    return address < range->address ? -1 : address >= range->address + range->size;
}

Range *arena_find(const void *address) {
    Space space = arena_space(address);
    if (space == PAGEABLE_SPACE) return NULL;
    Arena *arena = &arenas[space];
    Range **found = bsearch(address, arena->ranges, arena->count, sizeof(Range *), compare);
    return found ? *found : NULL;
}

Space arena_space(const void *address) {
    for (Space space = 0; space < PAGEABLE_SPACE; space++) {
        const char *end = __atomic_load_n(&arenas[space].end, __ATOMIC_ACQUIRE);
        if ((const char *)address < end && (const char *)address >= arenas[space].start)
            return space;
    }
    return PAGEABLE_SPACE;
}
