// Pinned host memory: ordinary memory whose ranges are remembered.
#include "memory.h"
#include <pthread.h>

typedef struct Range {
    struct Range *next;
    char *start, *end;
} Range;
static Range *pinned;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
__attribute__((constructor)) static void start(void) {
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static Range **find(const char *address) {
    Range **link = &pinned;
    while (*link && (address < (*link)->start || address >= (*link)->end))
        link = &(*link)->next;
    return link;
}
int rig_is_pinned(const void *address) {
    take_lock();
    int found = *find(address) != NULL;
    return drop_lock(), found;
}
int rig_pin(void *address, size_t size) {
    Range *range = malloc(sizeof *range);
    take_lock();
    *range = (Range){pinned, address, (char *)address + (size ?: 1)}, pinned = range;
    return drop_lock(), 0;
}
int rig_unpin(void *address) {
    take_lock();
    Range **link = find(address), *range = *link;
    if (!range || range->start != address) return drop_lock(), INVALID_VALUE;
    *link = range->next;
    return drop_lock(), free(range), 0;
}
int rig_allocate_host(void **out, size_t size) {
    return posix_memalign(out, 4096, size) ? OUT_OF_MEMORY : rig_pin(*out, size);
}
int rig_free_host(void *address) { return address ? rig_unpin(address) ?: (free(address), 0) : 0; }
