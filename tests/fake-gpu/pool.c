// Stream-ordered allocation from each device's default pool. The reserve grows in steps to cover
// what is in use, and shrinks on a trim, or on a wait while it is over the release threshold.
#include "driver.h"

enum { STEP = 32 << 20 };
enum {
    RELEASE_THRESHOLD = 4,
    RESERVED,
    RESERVED_HIGH,
    USED,
    USED_HIGH,
    ATTRIBUTES
}; // 1 to 3 are the reuse switches, each an int
typedef struct {
    uint64_t value[ATTRIBUTES];
} Pool;
static Pool pools[MAX_DEVICES] = {[0 ... MAX_DEVICES - 1] = {{0, 1, 1, 1}}};

static uint64_t whole_steps(uint64_t bytes) { return (bytes + STEP - 1) & -(uint64_t)STEP; }
static void lift(uint64_t *mark, uint64_t to) {
    for (uint64_t seen; (seen = *mark) < to && !__sync_bool_compare_and_swap(mark, seen, to);) {
    }
}
static void cover(Pool *pool) {
    uint64_t used = rig_pooled(pool - pools);
    lift(&pool->value[USED_HIGH], used), lift(&pool->value[RESERVED], whole_steps(used)),
        lift(&pool->value[RESERVED_HIGH], pool->value[RESERVED]);
}
int cuMemPoolTrimTo(Pool *pool, size_t keep) {
    if (pool->value[RESERVED] > keep) pool->value[RESERVED] = whole_steps(keep), cover(pool);
    return 0;
}
void rig_shrink_pools(void) {
    for (Pool *pool = pools; pool < pools + MAX_DEVICES; pool++)
        cuMemPoolTrimTo(pool, pool->value[RELEASE_THRESHOLD]);
}

int cuDeviceGetDefaultMemPool(Pool **out, unsigned device) {
    return device < MAX_DEVICES ? *out = &pools[device], 0 : INVALID_DEVICE;
}
int cuDeviceGetMemPool(Pool **out, unsigned device) {
    return cuDeviceGetDefaultMemPool(out, device);
}
OK(cuMemPoolSetAccess)
int cuMemPoolGetAttribute(Pool *pool, int attribute, void *out) {
    if (attribute < 1 || attribute >= ATTRIBUTES) return INVALID_VALUE;
    if (attribute < RELEASE_THRESHOLD)
        *(int *)out = pool->value[attribute];
    else
        *(uint64_t *)out = attribute == USED ? rig_pooled(pool - pools) : pool->value[attribute];
    return 0;
}
int cuMemPoolSetAttribute(Pool *pool, int attribute, void *value) {
    if (attribute >= 1 && attribute < RELEASE_THRESHOLD)
        return pool->value[attribute] = *(int *)value, 0;
    int resets_mark = (attribute == RESERVED_HIGH || attribute == USED_HIGH) && !*(uint64_t *)value;
    if (attribute != RELEASE_THRESHOLD && !resets_mark) return INVALID_VALUE;
    return pool->value[attribute] = *(uint64_t *)value, cover(pool), 0;
}

// Under capture the address is fixed now, and the memory is taken each time the graph runs.
static int allocate(void **out, size_t size, Pool *pool, Stream *stream) {
    if (!rig_current) return INVALID_CONTEXT;
    if (rig_capture_of(stream))
        return rig_submit(stream,
                          &(Node){ALLOC_NODE, .to = *out = rig_reserve(size), .size = size});
    return rig_allocate(out, size, pool - pools, POOLED) ?: (cover(pool), 0);
}
ON_STREAM(cuMemAllocAsync, (void **out, size_t size, Stream *stream),
          allocate(out, size, &pools[current_device()], stream))
ON_STREAM(cuMemAllocFromPoolAsync, (void **out, size_t size, Pool *pool, Stream *stream),
          allocate(out, size, pool, stream))
ON_STREAM(cuMemFreeAsync, (void *address, Stream *stream),
          rig_submit(stream, &(Node){FREE_NODE, .to = address}))
