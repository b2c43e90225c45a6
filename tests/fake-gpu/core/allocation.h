// A range of addresses in use, with the bytes that it costs.
#pragma once
#include "arena.h"
#include "context.h"
#include "ledger.h"

typedef enum {
    PLAIN,      // device, managed or pinned memory that dies with its context
    POOLED,     // stream-ordered
    FROM_GRAPH, // its range belongs to a graph's node
    RESERVED,   // addresses for virtual memory
    IMPORTED,   // another owner's bytes
    VARIABLE,   // a module's global
} Origin;

typedef struct Allocation {
    Object object;
    Range *range;
    Origin origin;
    int device;
    Charge charge;
    struct Pool *pool;
} Allocation;

// All need the lock. `wanted.range` is given only for a graph's memory.
Status allocation_new(Allocation **out, Allocation wanted, size_t size, void *owner);
// The allocation that starts at this address.
Allocation *allocation_at(const void *address);
void allocation_free(Allocation *allocation);
