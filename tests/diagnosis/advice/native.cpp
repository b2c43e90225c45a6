// A leak of each kind of memory. With a second argument, each has the fix that the report advises.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <map>
#include <memory>
#include <string>

static const size_t SIZE = 8 << 20;

struct Frame {
    void *pixels;
    Frame() { cudaMalloc(&pixels, SIZE); }
    ~Frame() { cudaFree(pixels); }
};

static void mapped(bool is_fixed) {
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    cuMemAddressReserve(&address, SIZE, 0, 0, 0);
    cuMemCreate(&handle, SIZE, &kind, 0);
    cuMemMap(address, SIZE, 0, handle, 0);
    cuMemRelease(handle);
    if (is_fixed) cuMemUnmap(address, SIZE);
}

static void array(bool is_fixed) {
    CUDA_ARRAY_DESCRIPTOR shape = {2048, 1024, CU_AD_FORMAT_FLOAT, 1};
    CUarray made;
    cuArrayCreate(&made, &shape);
    if (is_fixed) cuArrayDestroy(made);
}

int main(int count, char **words) {
    std::string kind = words[1];
    bool is_fixed = count > 2;
    std::map<int, std::unique_ptr<Frame>> frames;
    for (int turn = 0; turn < 20; turn++) {
        void *block;
        cudaMalloc(&block, 256);
        cudaFree(block);
        if (kind == "mapped") mapped(is_fixed);
        if (kind == "array") array(is_fixed);
        if (kind == "plain" && !cudaMalloc(&block, SIZE) && is_fixed) cudaFree(block);
        if (kind == "pinned" && !cudaMallocHost(&block, SIZE) && is_fixed) cudaFreeHost(block);
        if (kind == "pooled" && !cudaMallocAsync(&block, SIZE, 0) && is_fixed)
            cudaFreeAsync(block, 0);
        if (kind == "objects") frames[turn] = std::make_unique<Frame>();
        if (is_fixed) frames.erase(turn);
    }
}
