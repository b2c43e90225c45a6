// Memory that a call hands out at once: device, managed, pinned and registered.
#pragma once
#include "allocation.h"

enum { PITCH_ALIGNMENT = 512 };

Status memory_allocate(Out out, size_t size, Account account);
Status memory_allocate_pitched(Out out, size_t *pitch, size_t width, size_t rows);
// Takes pool and graph memory too.
Status memory_free(const void *address);
Status memory_free_host(const void *address);
Status memory_get_info(size_t *free_bytes, size_t *total_bytes);
Status memory_device_address(Out out, const void *host_address);

// A free that was ordered in a stream, which no capture forbids.
Status memory_free_ordered(const void *address);

typedef struct {
    Account account;
    int device;
    const void *start;
    size_t size;
    Handle context, pool;
} Pointee;

// False for pageable memory, and for a device address at which nothing lives.
bool memory_describe(const void *address, Pointee *out);
Status memory_range(Out start, size_t *size, const void *address);
