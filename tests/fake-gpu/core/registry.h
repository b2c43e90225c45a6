// The protocol that nvcc and hipcc both generate: before `main`, a program registers each embedded
// binary with the host stubs and variables that stand for its contents.
//
// It is all static, because the CUDA runtime has no core to link with.
#pragma once
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct Symbol Symbol;

typedef struct {
    const void *wrapper;
    void *loaded; // the driver's handle, once there is one
    unsigned long long context_id;
    Symbol *symbols;
} Binary;

struct Symbol {
    const void *host;
    const char *name;
    Binary *binary;
    void *kernel; // the driver's handle, once there is one
    Symbol *next_in_binary, *next_in_bucket;
};

enum { BUCKET_BITS = 15 };
static Symbol *buckets[1 << BUCKET_BITS];
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;

static inline Symbol **find_link(const void *host) {
    Symbol **link = &buckets[(uintptr_t)host * 0x9E3779B97F4A7C15 >> (64 - BUCKET_BITS)];
    while (*link && (*link)->host != host)
        link = &(*link)->next_in_bucket;
    return link;
}

static inline Symbol *registry_find(const void *host) { return *find_link(host); }

static inline Binary *registry_add_binary(const void *wrapper) {
    Binary *binary = calloc(1, sizeof *binary);
    binary->wrapper = wrapper;
    return binary;
}

// Several binaries may hold one template's kernel. The first keeps it.
static inline void registry_add_symbol(Binary *binary, const void *host, const char *name) {
    pthread_mutex_lock(&registry_lock);
    Symbol **link = find_link(host);
    if (!*link) {
        Symbol *symbol = malloc(sizeof *symbol);
        *symbol = (Symbol){host, name, binary, .next_in_binary = binary->symbols};
        *link = binary->symbols = symbol;
    }
    pthread_mutex_unlock(&registry_lock);
}

// Nothing is freed: another thread may be reading a bucket.
static inline void registry_remove_binary(Binary *binary) {
    pthread_mutex_lock(&registry_lock);
    for (Symbol *symbol = binary->symbols; symbol; symbol = symbol->next_in_binary)
        *find_link(symbol->host) = symbol->next_in_bucket;
    pthread_mutex_unlock(&registry_lock);
}
