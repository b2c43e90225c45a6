#include "memory.h"
#include "capture.h"
#include "device.h"
#include "registered.h"
#include "virtual.h"

Status memory_allocate(Out out, size_t size, Account account) {
    LOCKED;
    Context *context;
    Status error = context_current(&context) ?: require(out, INVALID_VALUE) ?: capture_check_unsafe();
    if (error) return error;
    // Only the CUDA driver refuses an empty block of device memory.
    if (!size && (account == PINNED_MEMORY || platform.is_hip)) return give(out, NULL);
    Allocation *made,
        wanted = {.device = context->device, .charge = {account, context->device, size}};
    return allocation_new(&made, wanted, size, context) ?: give(out, made->range->address);
}

Status memory_allocate_pitched(Out out, size_t *pitch, size_t width, size_t rows) {
    return STORE(pitch, round_up(width, PITCH_ALIGNMENT))
               ?: memory_allocate(out, *pitch * rows, DEVICE_MEMORY);
}

static Status free_if(const void *address, bool (*accepts)(const Allocation *)) {
    LOCKED;
    if (!address) return OK;
    Allocation *allocation = allocation_at(address);
    if (!allocation || !accepts(allocation)) return INVALID_VALUE;
    allocation_free(allocation);
    return OK;
}

static bool is_host(const Allocation *allocation) {
    return allocation->origin == PLAIN && allocation->charge.account == PINNED_MEMORY;
}

static bool is_device(const Allocation *allocation) {
    return allocation->origin <= FROM_GRAPH && !is_host(allocation);
}

Status memory_free_ordered(const void *address) { return free_if(address, is_device); }
Status memory_free(const void *address) {
    return capture_check_unsafe() ?: free_if(address, is_device);
}
Status memory_free_host(const void *address) {
    return capture_check_unsafe() ?: free_if(address, is_host);
}

Status memory_get_info(size_t *free_bytes, size_t *total_bytes) {
    Context *context;
    Status error = context_current(&context) ?: capture_check_unsafe();
    if (error) return error;
    STORE_OPTIONAL(free_bytes, device_free_bytes(context->device));
    STORE_OPTIONAL(total_bytes, device_total_bytes());
    return OK;
}

Status memory_device_address(Out out, const void *host_address) {
    Pointee pointee;
    bool pinned = memory_describe(host_address, &pointee) && pointee.account == PINNED_MEMORY;
    return pinned ? give(out, host_address) : INVALID_VALUE;
}

bool memory_describe(const void *address, Pointee *out) {
    LOCKED;
    Range *range = arena_find(address);
    if (!range) return registered_describe(address, out);
    Allocation *allocation = range->user;
    if (!allocation) return false;
    if (allocation->origin == RESERVED) return virtual_describe(address, out);
    *out = (Pointee){.account = allocation->charge.account,
                     .device = allocation->device,
                     .start = range->address,
                     .size = range->size,
                     .context = object_get(CONTEXT, allocation->object.owner),
                     .pool = allocation->origin == POOLED ? allocation->pool : NULL};
    return true;
}

Status memory_range(Out start, size_t *size, const void *address) {
    Pointee pointee;
    if (!memory_describe(address, &pointee)) return NOT_FOUND;
    give(start, pointee.start);
    STORE_OPTIONAL(size, pointee.size);
    return OK;
}
