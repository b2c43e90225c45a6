#include "pool.h"
#include "capture.h"
#include "device.h"

enum { STEP = 32 * MIB };
// Both APIs' numbers. 1 to 3 are the reuse switches, each an int.
enum { RELEASE_THRESHOLD = 4, RESERVED_NOW, RESERVED_HIGH, USED_NOW, USED_HIGH, ATTRIBUTES };

struct Pool {
    Object object;
    Pool *next;
    Account account;
    int device;
    bool destroyed; // it stays until its last block is freed
    uint64_t value[ATTRIBUTES];
};

static Pool *pools, *defaults[MAX_DEVICES], *chosen[MAX_DEVICES], *for_graphs[MAX_DEVICES];

static void unlist(void *pool) {
    Pool **link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = (*link)->next;
}

static Pool *new_pool(Account account, int device) {
    Pool *pool = object_new(POOL, sizeof *pool, NULL, unlist);
    *pool = (Pool){pool->object, pools, account, device, .value = {0, 1, 1, 1}};
    return pools = pool;
}

static Pool *get(Handle handle) {
    Pool *pool = object_get(POOL, handle);
    return pool && !pool->destroyed ? pool : NULL;
}

static Pool *default_of(int device) {
    return defaults[device] ?: (defaults[device] = new_pool(DEVICE_MEMORY, device));
}

static Pool *current_of(int device) { return chosen[device] ?: default_of(device); }

static void lift(uint64_t *mark, uint64_t to) {
    if (*mark < to) *mark = to;
}

void pool_add_used(Pool *pool, long bytes) {
    uint64_t *value = pool->value;
    value[USED_NOW] += bytes;
    lift(&value[USED_HIGH], value[USED_NOW]);
    lift(&value[RESERVED_NOW], round_up(value[USED_NOW], STEP));
    lift(&value[RESERVED_HIGH], value[RESERVED_NOW]);
    if (pool->destroyed && !value[USED_NOW]) object_delete(pool);
}

static void trim(Pool *pool, uint64_t keep) {
    lift(&keep, pool->value[USED_NOW]);
    if (pool->value[RESERVED_NOW] > keep) pool->value[RESERVED_NOW] = round_up(keep, STEP);
}

void pool_shrink_all(void) {
    if (!pools) return;
    LOCKED;
    for (Pool *pool = pools; pool; pool = pool->next)
        trim(pool, pool->value[RELEASE_THRESHOLD]);
}

Status pool_create(Out out, Account account, int device) {
    LOCKED;
    return device_check(device) ?: give(out, new_pool(account, device));
}

Status pool_destroy(Handle handle) {
    LOCKED;
    Pool *pool = get(handle);
    if (!pool || pool == defaults[pool->device]) return INVALID_VALUE;
    if (chosen[pool->device] == pool) chosen[pool->device] = NULL;
    pool->destroyed = true;
    pool_add_used(pool, 0);
    return OK;
}

Status pool_get_default(Out out, int device) {
    LOCKED;
    return device_check(device) ?: give(out, default_of(device));
}

Status pool_get_current(Out out, int device) {
    LOCKED;
    return device_check(device) ?: give(out, current_of(device));
}

Status pool_set_current(int device, Handle handle) {
    LOCKED;
    Pool *pool = get(handle);
    if (!pool || pool->device != device || pool->account != DEVICE_MEMORY) return INVALID_VALUE;
    chosen[device] = pool;
    return OK;
}

Status pool_check(Handle handle) { return require(get(handle), INVALID_VALUE); }

Status pool_trim(Handle handle, size_t keep) {
    LOCKED;
    if (!get(handle)) return INVALID_VALUE;
    trim(get(handle), keep);
    return OK;
}

Status pool_get_attribute(Handle handle, int attribute, void *value) {
    LOCKED;
    Pool *pool = get(handle);
    if (!pool || attribute < 1 || attribute >= ATTRIBUTES) return INVALID_VALUE;
    if (attribute < RELEASE_THRESHOLD) return STORE((int *)value, pool->value[attribute]);
    return STORE((uint64_t *)value, pool->value[attribute]);
}

Status pool_set_attribute(Handle handle, int attribute, const void *value) {
    LOCKED;
    Pool *pool = get(handle);
    if (!pool || !value || attribute < 1) return INVALID_VALUE;
    uint64_t wanted =
        attribute < RELEASE_THRESHOLD ? *(const unsigned *)value : *(const uint64_t *)value;
    bool resets_mark = (attribute == RESERVED_HIGH || attribute == USED_HIGH) && !wanted;
    if (attribute > RELEASE_THRESHOLD && !resets_mark) return INVALID_VALUE;
    pool->value[attribute] = wanted;
    pool_add_used(pool, 0);
    return OK;
}

Status pool_allocate(Out out, size_t size, Handle pool_handle, Handle stream_handle) {
    LOCKED;
    Stream *stream;
    Status error = stream_resolve(stream_handle, &stream) ?: require(out, INVALID_VALUE);
    if (error) return error;
    Pool *pool = pool_handle ? get(pool_handle) : current_of(stream->context->device);
    if (!pool) return INVALID_VALUE;
    if (!size) return give(out, NULL);
    if (capture_includes(stream)) {
        Work work;
        return work_plan_allocation(&work, size, pool->device) ?: work_submit(stream_handle, &work)
               ?: give(out, work.memory.address);
    }
    Allocation *made, wanted = {.origin = POOLED,
                                .device = pool->device,
                                .charge = {pool->account, pool->device, size},
                                .pool = pool};
    return allocation_new(&made, wanted, size, NULL) ?: give(out, made->range->address);
}

Status pool_free(const void *address, Handle stream) {
    return work_submit(stream, &(Work){FREE_WORK, .memory.address = address});
}

Pool *pool_for_graphs(int device) {
    LOCKED;
    if (!for_graphs[device]) {
        for_graphs[device] = new_pool(DEVICE_MEMORY, device);
        for_graphs[device]->value[RELEASE_THRESHOLD] = UINT64_MAX;
    }
    return for_graphs[device];
}

Status pool_get_graph_attribute(int device, int attribute, void *value) {
    static const int as_pool_attribute[] = {USED_NOW, USED_HIGH, RESERVED_NOW, RESERVED_HIGH};
    return device_check(device) ?: require((unsigned)attribute < COUNT_OF(as_pool_attribute), INVALID_VALUE)
           ?: pool_get_attribute(pool_for_graphs(device), as_pool_attribute[attribute], value);
}

Status pool_trim_graphs(int device) {
    return device_check(device) ?: pool_trim(pool_for_graphs(device), 0);
}
