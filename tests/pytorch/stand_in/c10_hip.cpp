// Stands in for the allocator of a ROCm build of PyTorch, which no package registry offers. It
// takes one segment from HIP and reports blocks through the real libc10. With -DSILENT it reports
// nothing, like a build in which the hook is missing.

#include <cstddef>
#include <cstdint>
#include <hip/hip_runtime_api.h>

namespace c10 {

struct Device {
    int8_t type, index;
};
void reportMemoryUsageToProfiler(void *ptr, int64_t size, size_t allocated, size_t reserved,
                                 Device device);

namespace hip {

struct HIPStream {
    Device device;
    int64_t id;
    hipStream_t stream() const;
};

static hipStream_t current;
constexpr int8_t kHIP = 6;

hipStream_t HIPStream::stream() const { return reinterpret_cast<hipStream_t>(id); }

HIPStream getCurrentHIPStream(int8_t index) {
    return {{kHIP, index}, reinterpret_cast<int64_t>(current)};
}

namespace HIPCachingAllocator::Native {

struct DeviceCachingAllocator {
    static constexpr size_t kSegment = 256 << 20;
    char *segment = nullptr;
    size_t used = 0;

    __attribute__((noinline)) void *malloc(size_t size) {
        if (!segment && (hipStreamCreate(&current) || hipMalloc(&segment, kSegment)))
            return nullptr;
        char *block = segment + used;
        used += size;
#ifndef SILENT
        reportMemoryUsageToProfiler(block, size, used, kSegment, {kHIP, 0});
#endif
        return block;
    }
};

} // namespace HIPCachingAllocator::Native
} // namespace hip
} // namespace c10

static c10::hip::HIPCachingAllocator::Native::DeviceCachingAllocator allocator;

extern "C" bool allocate(size_t size) { return allocator.malloc(size) != nullptr; }
extern "C" void *stream(void) { return c10::hip::current; }
