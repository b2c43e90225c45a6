#include "virtual.h"
#include "device.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    Object object;
    Charge shape, charge; // the same, except that an import is charged nothing
    int handles, mappings;
} Physical;

typedef struct Mapping {
    struct Mapping *next;
    const char *start;
    size_t size;
    Physical *physical;
} Mapping;

static Mapping *mappings;

static bool is_granular(size_t size) { return size && size % GRANULARITY == 0; }

static Mapping **find_overlap(const char *start, size_t size) {
    Mapping **link = &mappings;
    while (*link && (start >= (*link)->start + (*link)->size || (*link)->start >= start + size))
        link = &(*link)->next;
    return link;
}

Status virtual_reserve(Out out, size_t size) {
    LOCKED;
    Allocation *made;
    return require(out && is_granular(size), INVALID_VALUE)
           ?: allocation_new(&made, (Allocation){.origin = RESERVED}, size, NULL)
           ?: give(out, made->range->address);
}

Status virtual_unreserve(const void *address, size_t size) {
    LOCKED;
    Allocation *reserved = allocation_at(address);
    if (!reserved || reserved->origin != RESERVED || reserved->range->size != size ||
        *find_overlap(address, size))
        return INVALID_VALUE;
    allocation_free(reserved);
    return OK;
}

static Status give_physical(Out out, Charge shape, Charge charge) {
    Physical *physical = object_new(PHYSICAL, sizeof *physical, NULL, NULL);
    *physical = (Physical){physical->object, shape, charge, .handles = 1};
    return give(out, physical);
}

static Physical *get(Handle handle) {
    Physical *physical = object_get(PHYSICAL, handle);
    return physical && physical->handles ? physical : NULL;
}

static void free_if_unused(Physical *physical) {
    if (physical->handles || physical->mappings) return;
    ledger_count_free(physical->charge);
    ledger_give_back(physical->charge);
    object_delete(physical);
}

Status virtual_create(Out out, Charge charge) {
    LOCKED;
    return require(out && is_granular(charge.bytes), INVALID_VALUE) ?: device_check(charge.device)
           ?: ledger_take(charge) ?: give_physical(out, charge, charge);
}

Status virtual_release(Handle handle) {
    LOCKED;
    Physical *physical = get(handle);
    if (!physical) return INVALID_VALUE;
    physical->handles--;
    free_if_unused(physical);
    return OK;
}

Status virtual_retain(Out out, const void *address) {
    LOCKED;
    Mapping *mapping = *find_overlap(address, 1);
    if (!mapping || !out) return INVALID_VALUE;
    mapping->physical->handles++;
    return give(out, mapping->physical);
}

static bool is_reserved(const char *start, size_t size) {
    Range *range = arena_find(start);
    return range && range->user && range->user->origin == RESERVED &&
           start + size <= range->address + range->size;
}

Status virtual_map(const void *address, size_t size, size_t offset, Handle handle) {
    LOCKED;
    Physical *physical = get(handle);
    if (!physical || !is_granular(size) || offset + size > physical->shape.bytes ||
        !is_reserved(address, size) || *find_overlap(address, size))
        return INVALID_VALUE;
    Mapping *mapping = malloc(sizeof *mapping);
    *mapping = (Mapping){mappings, address, size, physical};
    mappings = mapping;
    physical->mappings++;
    return OK;
}

Status virtual_check_mapped(const void *address, size_t size) {
    LOCKED;
    const char *next = address, *end = next + size;
    while (next < end) {
        Mapping *mapping = *find_overlap(next, 1);
        if (!mapping || mapping->start != next) return INVALID_VALUE;
        next += mapping->size;
    }
    return require(size && next == end, INVALID_VALUE);
}

Status virtual_unmap(const void *address, size_t size) {
    LOCKED;
    if (virtual_check_mapped(address, size)) return INVALID_VALUE;
    for (Mapping **link; *(link = find_overlap(address, size));) {
        Mapping *mapping = *link;
        *link = mapping->next;
        mapping->physical->mappings--;
        free_if_unused(mapping->physical);
        free(mapping);
    }
    return OK;
}

Status virtual_properties(Handle handle, Charge *out) {
    LOCKED;
    return get(handle) ? STORE(out, get(handle)->shape) : INVALID_VALUE;
}

Status virtual_export(int *fd, Handle handle) {
    Charge shape;
    if (!fd || virtual_properties(handle, &shape)) return INVALID_VALUE;
    *fd = memfd_create("simulated-gpu-memory", 0);
    return require(write(*fd, &shape, sizeof shape) == sizeof shape, OUT_OF_MEMORY);
}

Status virtual_import(Out out, int fd) {
    Charge shape;
    if (!out || pread(fd, &shape, sizeof shape, 0) != sizeof shape) return INVALID_VALUE;
    return give_physical(out, shape, (Charge){0});
}

bool virtual_describe(const void *address, Pointee *out) {
    Mapping *mapping = *find_overlap(address, 1);
    if (mapping)
        *out = (Pointee){.account = mapping->physical->shape.account,
                         .device = mapping->physical->shape.device,
                         .start = mapping->start,
                         .size = mapping->size};
    return mapping;
}
