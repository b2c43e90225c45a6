// The simulated device beneath the CUDA and HIP doubles: memory.c, host.c and clock.c.
#include "state.h"
#include <stddef.h>

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2 };
typedef struct {
    long allocations, frees, launches, copies, live_bytes, peak_bytes;
} Ledger;
extern Ledger rig_ledger;
#define COUNT(field) __atomic_add_fetch(&rig_ledger.field, 1, __ATOMIC_RELAXED)

// PLAIN and MANAGED memory dies with its context. A GRAPH allocation takes the address already in
// *out.
typedef enum { PLAIN, MANAGED, POOLED, PHYSICAL, GRAPH } Kind;
size_t rig_capacity(void);
size_t rig_used(int device);
size_t rig_pooled(int device);
int rig_is_device(const void *address);
int rig_device_of(const void *address);
void *rig_reserve(size_t size);
int rig_allocate(void **out, size_t size, int device, Kind kind);
int rig_free(void *address);
void rig_reset(int device);

int rig_pin(void *address, size_t size);
int rig_unpin(void *address);
int rig_is_pinned(const void *address);
int rig_allocate_host(void **out, size_t size);
int rig_free_host(void *address);

long rig_clock_ns(void);
int rig_launch(int device, long blocks);
int rig_copy(int device, void *to, const void *from, size_t size);
