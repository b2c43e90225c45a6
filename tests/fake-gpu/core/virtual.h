// Virtual memory. Only creating it costs anything, and it lives until its last handle is released
// and its last mapping is gone. No context owns it.
#pragma once
#include "memory.h"

enum { GRANULARITY = 2 << 20 };

Status virtual_reserve(Out out, size_t size);
Status virtual_unreserve(const void *address, size_t size);
Status virtual_create(Out out, Charge charge);
Status virtual_release(Handle handle);
Status virtual_retain(Out out, const void *address);
Status virtual_map(const void *address, size_t size, size_t offset, Handle handle);
// The range may span several whole mappings.
Status virtual_unmap(const void *address, size_t size);
Status virtual_check_mapped(const void *address, size_t size);
Status virtual_properties(Handle handle, Charge *out);

// Sharing, by file descriptor. An import costs nothing, and keeps nothing alive for its exporter.
Status virtual_export(int *fd, Handle handle);
Status virtual_import(Out out, int fd);

// Needs the lock.
bool virtual_describe(const void *address, Pointee *out);
