// Pluggable allocators for PyTorch's pools, one for each kind of memory.
#include "../../../programs/hooks/check.h"
#include <cuda.h>

// Virtual memory in chunks, which can all be unmapped and later replaced, as in vLLM.
#define CHUNK (256 * MIB)
enum { MOST_SEGMENTS = 256, MOST_CHUNKS = 16 };

typedef struct {
    CUdeviceptr address;
    size_t size;
    CUmemGenericAllocationHandle handles[MOST_CHUNKS];
} Segment;

static Segment segments[MOST_SEGMENTS];
static int segment_count, is_asleep;

static size_t chunk_size(const Segment *segment, size_t index) {
    size_t rest = segment->size - index * CHUNK;
    return rest < CHUNK ? rest : CHUNK;
}

static void map(Segment *segment) {
    CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, 0, {CU_MEM_LOCATION_TYPE_DEVICE}};
    for (size_t i = 0; i * CHUNK < segment->size; i++)
        CHECK(cuMemCreate(&segment->handles[i], chunk_size(segment, i), &where, 0));
    for (size_t i = 0; i * CHUNK < segment->size; i++)
        CHECK(cuMemMap(segment->address + i * CHUNK, chunk_size(segment, i), 0, segment->handles[i],
                       0));
}

static void unmap(Segment *segment) {
    for (size_t i = 0; i * CHUNK < segment->size; i++) {
        CHECK(cuMemUnmap(segment->address + i * CHUNK, chunk_size(segment, i)));
        CHECK(cuMemRelease(segment->handles[i]));
    }
}

void *take_virtual(size_t size, int device, CUstream stream) {
    REQUIRE(segment_count < MOST_SEGMENTS && size <= MOST_CHUNKS * CHUNK);
    Segment *segment = &segments[segment_count++];
    segment->size = size;
    CHECK(cuMemAddressReserve(&segment->address, size, 0, 0, 0));
    map(segment);
    return (void *)segment->address;
}

void give_virtual(void *address, size_t size, int device, CUstream stream) {
    Segment *segment = segments;
    while (segment->address != (CUdeviceptr)address)
        segment++;
    if (!is_asleep) unmap(segment);
    CHECK(cuMemAddressFree(segment->address, size));
    *segment = segments[--segment_count];
}

void set_asleep(int asleep) {
    is_asleep = asleep;
    for (int i = 0; i < segment_count; i++)
        (asleep ? unmap : map)(&segments[i]);
}

// `address` is what `allocate` fills in, and what `release` takes.
#define ALLOCATOR(kind, allocate, release)                                                         \
    void *take_##kind(size_t size, int device, CUstream stream) {                                  \
        CUdeviceptr address;                                                                       \
        CHECK(allocate);                                                                           \
        return (void *)address;                                                                    \
    }                                                                                              \
    void give_##kind(CUdeviceptr address, size_t size, int device, CUstream stream) {              \
        CHECK(release);                                                                            \
    }

// A buffer of another API's.
static CUresult import(CUdeviceptr *address, size_t size) {
    CUexternalMemory memory;
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC whole = {CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                              .size = size};
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC part = {.size = size};
    return cuImportExternalMemory(&memory, &whole)
               ?: cuExternalMemoryGetMappedBuffer(address, memory, &part);
}

ALLOCATOR(managed, cuMemAllocManaged(&address, size, CU_MEM_ATTACH_GLOBAL), cuMemFree(address))
ALLOCATOR(pinned, cuMemAllocHost((void **)&address, size), cuMemFreeHost((void *)address))
ALLOCATOR(ordered, cuMemAllocAsync(&address, size, stream), cuMemFreeAsync(address, stream))
ALLOCATOR(imported, import(&address, size), cuMemFree(address))
