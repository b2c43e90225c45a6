// Stream-ordered allocation. A pool's reserve grows in steps to cover what is in use, and shrinks
// on a trim, or on a wait while it is over the release threshold. Its memory outlives every
// context.
#pragma once
#include "allocation.h"

typedef struct Pool Pool;

Status pool_create(Out out, Account account, int device);
Status pool_destroy(Handle handle);
Status pool_get_default(Out out, int device);
Status pool_get_current(Out out, int device);
Status pool_set_current(int device, Handle handle);
Status pool_check(Handle handle);
Status pool_trim(Handle handle, size_t keep);
Status pool_get_attribute(Handle handle, int attribute, void *value);
Status pool_set_attribute(Handle handle, int attribute, const void *value);

// A null pool is the current one of the stream's device.
Status pool_allocate(Out out, size_t size, Handle pool, Handle stream);
Status pool_free(const void *address, Handle stream);

// Graphs take their memory from a pool of their own on each device.
Pool *pool_for_graphs(int device);
Status pool_get_graph_attribute(int device, int attribute, void *value);
Status pool_trim_graphs(int device);

void pool_add_used(Pool *pool, long bytes);
void pool_shrink_all(void);
