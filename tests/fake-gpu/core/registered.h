// The program's own memory, pinned where it lies.
#pragma once
#include "memory.h"

Status registered_add(const void *address, size_t size);
Status registered_remove(const void *address);
// Needs the lock.
bool registered_describe(const void *address, Pointee *out);
