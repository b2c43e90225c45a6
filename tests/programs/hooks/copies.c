// Every form of copy and memset in the driver, each with a size of its own.
#include "driver.h"

static char host[1 << 16];

static void linear(CUdeviceptr a, CUdeviceptr b, CUcontext context, CUstream stream) {
    CHECK(cuMemcpy(a, (CUdeviceptr)host, 1));
    CHECK(cuMemcpyHtoD(a, host, 2));
    CHECK(cuMemcpyDtoH(host, a, 3));
    CHECK(cuMemcpyDtoD(a, b, 4));
    CHECK(cuMemcpyPeer(a, context, b, context, 5));
    CHECK(cuMemcpyAsync(a, b, 6, NULL));
    CHECK(cuMemcpyHtoDAsync(a, host, 7, stream));
    CHECK(cuMemcpyDtoHAsync(host, a, 8, CU_STREAM_LEGACY));
    CHECK(cuMemcpyDtoDAsync(a, b, 9, CU_STREAM_PER_THREAD));
    CHECK(cuMemcpyPeerAsync(a, context, b, context, 10, stream));
    REQUIRE(cuMemcpyDtoDAsync(a, b, 11, (CUstream)host)); // refused, so not logged
}

static void arrays(CUdeviceptr a, CUarray array, CUstream stream) {
    CHECK(cuMemcpyHtoA(array, 0, host, 12));
    CHECK(cuMemcpyAtoH(host, array, 0, 16));
    CHECK(cuMemcpyDtoA(array, 0, a, 20));
    CHECK(cuMemcpyAtoD(a, array, 0, 24));
    CHECK(cuMemcpyAtoA(array, 64, array, 0, 28));
    CHECK(cuMemcpyHtoAAsync(array, 0, host, 32, stream));
    CHECK(cuMemcpyAtoHAsync(host, array, 0, 36, stream));
}

static void blocks(CUdeviceptr a, CUdeviceptr b, CUcontext context, CUstream stream) {
    CUDA_MEMCPY2D flat = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host,
                          .srcPitch = 64,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = a,
                          .dstPitch = 512,
                          .dstXInBytes = 8,
                          .dstY = 2,
                          .WidthInBytes = 20,
                          .Height = 2};
    CHECK(cuMemcpy2D(&flat));
    flat.Height = 3;
    CHECK(cuMemcpy2DUnaligned(&flat));
    flat.Height = 4;
    CHECK(cuMemcpy2DAsync(&flat, stream));

#define SOLID                                                                                      \
    .srcMemoryType = CU_MEMORYTYPE_DEVICE, .srcDevice = b, .srcPitch = 128, .srcHeight = 8,        \
    .srcZ = 1, .dstMemoryType = CU_MEMORYTYPE_DEVICE, .dstDevice = a, .dstPitch = 256,             \
    .dstHeight = 4, .WidthInBytes = 25, .Height = 2
    CHECK(cuMemcpy3D(&(CUDA_MEMCPY3D){SOLID, .Depth = 2}));
    CHECK(cuMemcpy3DAsync(&(CUDA_MEMCPY3D){SOLID, .Depth = 3}, stream));
    CUDA_MEMCPY3D_PEER peer = {SOLID, .Depth = 4, .srcContext = context, .dstContext = context};
    CHECK(cuMemcpy3DPeer(&peer));
    peer.Depth = 5;
    CHECK(cuMemcpy3DPeerAsync(&peer, stream));
}

// CUDA 13 dropped the index of the copy that failed.
#if CUDA_VERSION >= 13000
#define FAILED_AT
#else
#define FAILED_AT &(size_t){0},
#endif

static void batches(CUdeviceptr a, CUdeviceptr b, CUarray array, CUstream stream) {
    CUmemcpyAttributes in_order = {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CUdeviceptr to[] = {a, a + 1024}, from[] = {b, (CUdeviceptr)host};
    size_t sizes[] = {301, 302}, first = 0;
    CHECK(cuMemcpyBatchAsync(to, from, sizes, 2, &in_order, &first, 1, FAILED_AT stream));
    CUDA_MEMCPY3D_BATCH_OP copy = {.src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr = {b}},
                                   .dst = {CU_MEMCPY_OPERAND_TYPE_ARRAY, .op.array = {array}},
                                   .extent = {100, 1, 1},
                                   .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CHECK(cuMemcpy3DBatchAsync(1, &copy, FAILED_AT 0, stream));
}

static void memsets(CUdeviceptr a, CUstream stream) {
    CHECK(cuMemsetD8(a, 0, 1));
    CHECK(cuMemsetD16(a, 0, 1));
    CHECK(cuMemsetD32(a, 0, 1));
    CHECK(cuMemsetD8Async(a, 0, 5, stream));
    CHECK(cuMemsetD16Async(a, 0, 5, stream));
    CHECK(cuMemsetD32Async(a, 0, 5, stream));
    CHECK(cuMemsetD2D8(a, 512, 0, 7, 3));
    CHECK(cuMemsetD2D16(a, 512, 0, 7, 3));
    CHECK(cuMemsetD2D32(a, 512, 0, 7, 3));
    CHECK(cuMemsetD2D8Async(a, 512, 0, 11, 3, stream));
    CHECK(cuMemsetD2D16Async(a, 512, 0, 11, 3, stream));
    CHECK(cuMemsetD2D32Async(a, 512, 0, 11, 3, stream));
}

int main(void) {
    CUcontext context = use_device(0);
    CUstream stream = new_stream(0);
    CUdeviceptr a = new_block(MIB), b = new_block(MIB);
    CUarray array;
    CHECK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){256, 0, CU_AD_FORMAT_FLOAT, 1}));
    SHOW(a), SHOW(b), SHOW(stream);
    linear(a, b, context, stream);
    arrays(a, array, stream);
    blocks(a, b, context, stream);
    batches(a, b, array, stream);
    memsets(a, stream);
}
