// Stands for PyTorch's allocator, on interpreters that have no PyTorch.
#include <stdint.h>

typedef struct {
    int8_t kind, index;
} Device;

void report(uint64_t, int64_t, uint64_t, uint64_t,
            Device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

void report(uint64_t, int64_t, uint64_t, uint64_t, Device) {}

void make_tensor(int size) { report((uint64_t)size << 32, size, 0, 0, (Device){1, 0}); }
