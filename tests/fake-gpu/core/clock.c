#include "clock.h"
#include "device.h"

static long now_ns;

long clock_now_ns(void) { return __atomic_load_n(&now_ns, __ATOMIC_RELAXED); }

void clock_advance(int device, long ns) {
    __atomic_add_fetch(&now_ns, ns, __ATOMIC_RELAXED);
    __atomic_add_fetch(&device_usage(device)->busy_ns, ns, __ATOMIC_RELAXED);
}
