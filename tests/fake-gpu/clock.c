// What work costs. It finishes at once and advances the one clock that every event reads.
#include "memory.h"
#include <string.h>

enum {
    NS_PER_BLOCK = 1000,
    PAGEABLE_GB_S = 10,
    PINNED_GB_S = 25,
    PEER_GB_S = 200,
    DEVICE_GB_S = 1000
};
static long clock_ns;

static void advance(int device, long ns) {
    __atomic_add_fetch(&clock_ns, ns, __ATOMIC_RELAXED);
    __atomic_add_fetch(&rig_self->on[device].busy_ns, ns, __ATOMIC_RELAXED);
}
static int bytes_per_ns(const void *to, const void *from) {
    if (!rig_is_device(to) || !rig_is_device(from))
        return rig_is_pinned(rig_is_device(to) ? from : to) ? PINNED_GB_S : PAGEABLE_GB_S;
    int a = rig_device_of(to), b = rig_device_of(from);
    return a >= 0 && b >= 0 && a != b ? PEER_GB_S : DEVICE_GB_S;
}

long rig_clock_ns(void) { return __atomic_load_n(&clock_ns, __ATOMIC_RELAXED); }
int rig_launch(int device, long blocks) {
    COUNT(launches);
    advance(device, blocks * NS_PER_BLOCK);
    return 0;
}
int rig_copy(int device, void *to, const void *from, size_t size) {
    COUNT(copies);
    advance(device, size / bytes_per_ns(to, from));
    if (!rig_is_device(to)) rig_is_device(from) ? memset(to, 0, size) : memmove(to, from, size);
    return 0;
}
