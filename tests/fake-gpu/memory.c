// Device memory and the ledger. Addresses lie in a PROT_NONE arena, so a host dereference faults,
// and a freed address is the next one handed out for its size, as on a real driver.
#define _GNU_SOURCE
#include "memory.h"
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>

#define ARENA (8ul << 40)
enum { BUCKETS = 1 << 16, PAGE = 4096 };
typedef struct Block {
    struct Block *next;
    char *address;
    size_t size;
    int device;
    Kind kind;
} Block;

Ledger rig_ledger;
Process *rig_self = &(Process){0};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *arena, *top;
static size_t capacity, pooled[MAX_DEVICES], carved_count;
static Block *live[BUCKETS], *spare[BUCKETS], **carved; // carved is in address order

static size_t bucket(uintptr_t key) { return key * 0x9E3779B97F4A7C15ul >> 48; }
static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

__attribute__((constructor)) static void start(void) {
    capacity = device_bytes();
    top = arena = mmap(0, ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

__attribute__((destructor)) static void write_ledger(void) {
    const char *path = getenv("RIG_LEDGER");
    FILE *out = path && rig_ledger.allocations ? fopen(path, "w") : NULL;
    if (!out) return;
    fprintf(out,
            "{\"allocations\":%ld,\"frees\":%ld,\"launches\":%ld,\"copies\":%ld,\"live_bytes\":%ld,"
            "\"peak_bytes\":%ld}\n",
            rig_ledger.allocations, rig_ledger.frees, rig_ledger.launches, rig_ledger.copies,
            rig_ledger.live_bytes, rig_ledger.peak_bytes);
    fclose(out);
}

size_t rig_capacity(void) { return capacity; }
size_t rig_used(int device) { return rig_self->on[device].bytes; }
size_t rig_pooled(int device) { return pooled[device]; }
int rig_is_device(const void *p) {
    return (const char *)p >= arena && (const char *)p < arena + ARENA;
}

static int compare(const void *address, const void *entry) {
    const Block *block = *(Block *const *)entry;
    return (const char *)address < block->address
               ? -1
               : (const char *)address >= block->address + block->size;
}
// Returns -1 for an address that no block has held, such as one in a reserved range.
int rig_device_of(const void *address) {
    take_lock();
    Block **found = bsearch(address, carved, carved_count, sizeof *carved, compare);
    int device = found ? (*found)->device : -1;
    return drop_lock(), device;
}

static char *carve(size_t size, size_t align) {
    if (size >= 1 << 20) align = 2 << 20;
    char *address = (char *)(((uintptr_t)top + align - 1) & -align);
    top = address + size;
    return address;
}

void *rig_reserve(size_t size) {
    take_lock();
    char *address = carve(size, 512);
    drop_lock();
    return address;
}

// Managed blocks get pages of their own, which the host may touch.
static Block *take_block(size_t size, int managed) {
    Block **link = &spare[bucket(size)], *block;
    while (*link && ((*link)->size != size || ((*link)->kind == MANAGED) != managed))
        link = &(*link)->next;
    if ((block = *link)) return *link = block->next, block;
    *(block = malloc(sizeof *block)) =
        (Block){.address = managed ? carve((size + PAGE - 1) & -PAGE, PAGE) : carve(size, 512),
                .size = size};
    if (managed) mprotect(block->address, size, PROT_READ | PROT_WRITE);
    if (!(carved_count & (carved_count + 1)))
        carved = realloc(carved, 2 * (carved_count + 1) * sizeof *carved);
    return carved[carved_count++] = block;
}

static Block **find_live(const void *address) {
    Block **link = &live[bucket((uintptr_t)address)];
    while (*link && (*link)->address != address)
        link = &(*link)->next;
    return link;
}

static void charge(const Block *block, long bytes) {
    rig_self->on[block->device].bytes += bytes;
    if (block->kind == POOLED) pooled[block->device] += bytes;
    if ((rig_ledger.live_bytes += bytes) > rig_ledger.peak_bytes)
        rig_ledger.peak_bytes = rig_ledger.live_bytes;
}

int rig_allocate(void **out, size_t size, int device, Kind kind) {
    if (!size) return INVALID_VALUE;
    take_lock();
    if (kind == GRAPH && *find_live(*out)) return drop_lock(), INVALID_VALUE;
    if (size > capacity - rig_used(device)) return drop_lock(), OUT_OF_MEMORY;
    Block *block = kind == GRAPH ? malloc(sizeof *block) : take_block(size, kind == MANAGED);
    if (kind != GRAPH) *out = block->address;
    Block **link = &live[bucket((uintptr_t)*out)];
    *block = (Block){*link, *out, size, device, kind}, *link = block;
    charge(block, size);
    rig_ledger.allocations++;
    return drop_lock(), 0;
}

static void retire(Block **link) {
    Block *block = *link;
    *link = block->next;
    charge(block, -block->size);
    if (block->kind == GRAPH)
        free(block);
    else
        block->next = spare[bucket(block->size)], spare[bucket(block->size)] = block;
}

int rig_free(void *address) {
    if (!address) return 0;
    take_lock();
    Block **link = find_live(address);
    if (!*link) return drop_lock(), INVALID_VALUE;
    retire(link);
    rig_ledger.frees++;
    return drop_lock(), 0;
}

void rig_reset(int device) {
    take_lock();
    for (int i = 0; i < BUCKETS; i++)
        for (Block **link = &live[i]; *link;)
            if ((*link)->device == device && (*link)->kind <= MANAGED)
                retire(link);
            else
                link = &(*link)->next;
    drop_lock();
}
