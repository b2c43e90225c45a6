#include "allocation.h"
#include "pool.h"

static void clean_up(void *object) {
    Allocation *allocation = object;
    ledger_give_back(allocation->charge);
    if (allocation->pool) pool_add_used(allocation->pool, -allocation->charge.bytes);
    allocation->range->user = NULL;
    if (allocation->origin != FROM_GRAPH) arena_give_back(allocation->range);
}

Status allocation_new(Allocation **out, Allocation wanted, size_t size, void *owner) {
    static const Space spaces[ACCOUNTS] = {DEVICE_SPACE, MANAGED_SPACE, PINNED_SPACE};
    if (!size) return INVALID_VALUE;
    Status error = ledger_take(wanted.charge);
    if (error) return error;
    if (!wanted.range) wanted.range = arena_take(spaces[wanted.charge.account], size);
    if (!wanted.range) {
        ledger_give_back(wanted.charge);
        return OUT_OF_MEMORY;
    }
    Allocation *allocation = *out = object_new(ALLOCATION, sizeof wanted, owner, clean_up);
    wanted.object = allocation->object;
    *allocation = wanted;
    allocation->range->user = allocation;
    if (allocation->pool) pool_add_used(allocation->pool, size);
    return OK;
}

Allocation *allocation_at(const void *address) {
    Range *range = arena_find(address);
    return range && range->address == address ? range->user : NULL;
}

void allocation_free(Allocation *allocation) {
    ledger_count_free(allocation->charge);
    object_delete(allocation);
}
